"""Replace names and modules that the standard library has removed or renamed."""

import ast
from collections.abc import Iterator

from pytest_error_triage.fixers.candidate import Candidate
from pytest_error_triage.fixers.code import import_edits, members, stdlib
from pytest_error_triage.fixers.code.index import Import
from pytest_error_triage.fixers.code.source import Edit, Source, bound_names, dotted, find
from pytest_error_triage.fixers.context import FailureContext, change


def _table(text: str) -> dict[str, str]:
    return {old: new for old, _, new in (pair.partition("=") for pair in text.split())}


# Only replacements that take the same arguments and mean the same are listed.
METHODS = _table("""
    assertEquals=assertEqual assertNotEquals=assertNotEqual assert_=assertTrue
    assertAlmostEquals=assertAlmostEqual assertNotAlmostEquals=assertNotAlmostEqual
    assertRegexpMatches=assertRegex assertNotRegexpMatches=assertNotRegex
    assertRaisesRegexp=assertRaisesRegex assertItemsEqual=assertCountEqual
    failUnless=assertTrue failIf=assertFalse failUnlessEqual=assertEqual
    failIfEqual=assertNotEqual failUnlessRaises=assertRaises
    failUnlessAlmostEqual=assertAlmostEqual failIfAlmostEqual=assertNotAlmostEqual
    iteritems=items iterkeys=keys itervalues=values has_key=__contains__ isAlive=is_alive
    readfp=read_file getiterator=iter tostring=tobytes fromstring=frombytes
""")
_BUILTINS = _table("xrange=range unicode=str basestring=str long=int unichr=chr raw_input=input")
_MEMBERS = _table("""
    time.clock=time.perf_counter fractions.gcd=math.gcd cgi.escape=html.escape
    cgi.parse_qs=urllib.parse.parse_qs cgi.parse_qsl=urllib.parse.parse_qsl
    base64.encodestring=base64.encodebytes base64.decodestring=base64.decodebytes
    inspect.getargspec=inspect.getfullargspec sys.maxint=sys.maxsize os.getcwdu=os.getcwd
    configparser.SafeConfigParser=configparser.ConfigParser imp.reload=importlib.reload
    itertools.izip_longest=itertools.zip_longest itertools.ifilterfalse=itertools.filterfalse
    itertools.izip=zip itertools.imap=map itertools.ifilter=filter
    string.letters=string.ascii_letters string.lowercase=string.ascii_lowercase
    string.uppercase=string.ascii_uppercase string.maketrans=str.maketrans
    plistlib.readPlistFromBytes=plistlib.loads plistlib.writePlistToBytes=plistlib.dumps
    distutils.spawn.find_executable=shutil.which pipes.quote=shlex.quote
    re._pattern_type=re.Pattern unittest._TextTestResult=unittest.TextTestResult
    ast.Num=ast.Constant ast.Str=ast.Constant ast.Bytes=ast.Constant ast.NameConstant=ast.Constant
""")
#: Where the members of a module went. The first home that has a member is taken.
_HOMES = _table("""
    collections=collections.abc urllib=urllib.parse,urllib.request urlparse=urllib.parse
    urllib2=urllib.request,urllib.error StringIO=io cStringIO=io cPickle=pickle Queue=queue
    ConfigParser=configparser httplib=http.client Cookie=http.cookies HTMLParser=html.parser
    SocketServer=socketserver BaseHTTPServer=http.server __builtin__=builtins pipes=shlex
    UserDict=collections thread=_thread xml.etree.cElementTree=xml.etree.ElementTree
    imp=importlib typing.io=typing typing.re=typing mock=unittest.mock
""")


def replacement(name: str) -> str | None:
    """Return the present name of a member of the standard library that is gone."""
    module, _, member = name.rpartition(".")
    if stdlib.lookup(name) is not None:
        return None
    moved = (f"{home}.{member}" for home in _HOMES.get(module, "").split(",") if home)
    return _MEMBERS.get(name) or next((new for new in moved if stdlib.lookup(new)), None)


def propose(context: FailureContext) -> Iterator[Candidate]:
    said = context.search(
        r"No module named '([\w.]+)'", r"(?:attribute|import name|^name) '(\w+)'(?! has)"
    )
    for source, line in context.places() if said else ():
        assert said
        if context.error == "NameError":
            yield from _builtins(source, said[1])
        elif context.error == "AttributeError":
            yield from _attribute(context, source, line, said[1])
        else:
            yield from _import(context, source, line)
        return


def _builtins(source: Source, name: str) -> Iterator[Candidate]:
    if new := _BUILTINS.get(name):
        uses = [node for node in find(source.tree, ast.Name) if node.id == name]
        if all(isinstance(node.ctx, ast.Load) for node in uses):
            edits = [edit for node in uses for edit in source.rename(node, name, new)]
            yield change(source, f"change {name} to {new}", edits)


def _attribute(
    context: FailureContext, source: Source, line: int, name: str
) -> Iterator[Candidate]:
    use = next((node for node in source.at(line, ast.Attribute) if node.attr == name), None)
    if use is None or context.search(r"^'(NoneType|coroutine)' object"):
        return
    old = context.index.qualified(source, dotted(use))
    if old and (new := replacement(old)):
        yield change(source, f"change {old} to {new}", _rewrite(context, source, dotted(use.value)))
    elif name in METHODS and name != "has_key":
        # The aliases of unittest went together, so a file with one tends to have several.
        family = {m for m in METHODS if m.startswith(("assert", "fail"))}
        gone = family if name in family else {name}
        gone = gone - {function.name for function in source.functions}
        edits = [
            edit
            for node in find(source.tree, ast.Attribute)
            if node.attr in gone and (name in family or source.of(node) == source.of(use))
            for edit in source.rename(node, node.attr, METHODS[node.attr])
        ]
        yield change(source, f"change {name} to {METHODS[name]}", edits)
    elif name == "has_key" and isinstance(call := source.parent(use), ast.Call) and call.args:
        test = f"{source.of(call.args[0])} in {source.of(use.value)}"
        if isinstance(source.parent(call), (ast.Compare, ast.BinOp, ast.Attribute)):
            test = f"({test})"
        yield change(source, "change has_key to in", [source.replace(call, test)])


def _rewrite(context: FailureContext, source: Source, owner: str) -> list[Edit]:
    """Give every lost member of a module its present name, and import what that needs."""
    module = context.index.qualified(source, owner)
    edits, needed = [], set()
    for node in find(source.tree, ast.Attribute):
        if dotted(node.value) == owner and (new := replacement(f"{module}.{node.attr}")):
            home, _, member = new.rpartition(".")
            if home == module:
                new = f"{owner}.{member}"
            elif stdlib.module(home):
                needed.add(Import(home))
            edits.append(source.replace(node, new))
    needed -= set(context.index.imports(source))
    unused = len(edits) == sum(node.id == owner for node in find(source.tree, ast.Name))
    for statement in find(source.tree, ast.Import) if unused and needed else ():
        for alias in statement.names:
            if (alias.asname or alias.name) == owner:
                modules = ", ".join(sorted(entry.module for entry in needed))
                return [*edits, source.replace(alias, modules)]
    return edits + [import_edits.add(source, entry) for entry in sorted(needed)]


def _import(context: FailureContext, source: Source, line: int) -> Iterator[Candidate]:
    for node in source.at(line, ast.ImportFrom):
        moved = {}
        for alias in node.names:
            new = None if node.level else replacement(f"{node.module}.{alias.name}")
            home, _, member = (new or "").rpartition(".")
            if new and (not home or stdlib.module(home)):
                bound = alias.asname or alias.name
                moved[alias] = Import(home or "builtins", member, "" if bound == member else bound)
        if moved:
            what = ", ".join(f"{entry.name} from {entry.module}" for entry in moved.values())
            yield change(source, f"import {what}", import_edits.move(source, node, moved))
    for statement in source.at(line, ast.Import):
        for alias in statement.names:
            bound = alias.asname or alias.name
            if stdlib.module(alias.name) or not context.search(
                rf"'{alias.name.partition('.')[0]}\b"
            ):
                continue
            used = members.used_on(source, bound)
            news = [replacement(f"{alias.name}.{member}") for member in used]
            if not news or not all(news):
                continue
            homes = {(new or "").rpartition(".")[0] for new in news}
            same = {(new or "").rpartition(".")[2] for new in news} == used
            what = f"change {alias.name} to {', '.join(sorted(homes))}"
            taken = {home.partition(".")[0] for home in homes} & bound_names(source.tree)
            if len(homes) == 1 and same and (alias.asname or taken or len(used) > 1):
                yield change(source, what, [source.replace(alias, f"{min(homes)} as {bound}")])
            else:
                yield change(source, what, _rewrite(context, source, bound))
