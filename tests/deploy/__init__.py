"""`make check-deploy`: the manifests, the containers' commands, and the installed package."""
