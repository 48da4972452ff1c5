"""One working plugin of each kind. A new package starts as a copy, with `MyPlugin` and its name replaced."""
