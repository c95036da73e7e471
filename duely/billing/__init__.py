"""The billing rules, as pure functions: no clock is read here and no I/O is done."""
