"""The fault campaign. docs/faults.md gives the method."""
