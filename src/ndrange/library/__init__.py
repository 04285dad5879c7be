"""Built-ins written as Python kernel code. Front ends call them by name, and `compiler.link` translates them."""
