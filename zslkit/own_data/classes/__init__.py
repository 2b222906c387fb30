"""A list of classes, in each form in which people keep one."""
