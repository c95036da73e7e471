# Temporal reads changes to this file while it runs. Duely needs nothing beyond the defaults.
{}
