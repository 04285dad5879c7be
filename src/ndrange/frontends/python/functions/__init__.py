"""The functions that kernels can call, as a table from each Python object to the handler that translates it."""

from ndrange.frontends.python import views
from ndrange.frontends.python.dialect import Handler
from ndrange.frontends.python.functions import builtin, kernel, mathematics, primitives, printing, ufuncs

HANDLERS: dict[object, Handler] = {
    callee: handler
    for module in (builtin, kernel, mathematics, primitives, printing, ufuncs, views)
    for callee, handler in module.HANDLERS.items()
}
