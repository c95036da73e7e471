"""Each module here has a Typer `app` and is found automatically.

A named `app` is a group, as in `duely keys create`; an unnamed one adds its commands at the top.
Every command gains `--json`. Import anything heavy inside the command, so that help stays quick.
"""
