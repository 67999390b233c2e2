"""Read what a project says about its dependencies: requirements, lock files and manifests."""
