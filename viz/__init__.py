"""Tables and pictures, made from the compiler's plain data."""
