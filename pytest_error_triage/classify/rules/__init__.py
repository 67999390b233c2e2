"""The built-in rules, one module for each area. Among equals, the earlier one wins."""

from pytest_error_triage.classify.rules import (
    access,
    code,
    contention,
    data,
    environment,
    http,
    models,
    network,
)

_AREAS = (models, code, data, environment, access, contention, network, http)
SPECS = tuple(spec for area in _AREAS for spec in area.SPECS)
