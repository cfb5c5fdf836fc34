"""Lets async code drive a page of the sync API. The only user of Playwright's private parts.

Both APIs wrap the same async objects, and the sync one runs them on an event loop of its own.
"""

from collections.abc import Coroutine
from typing import Any, TypeVar

from playwright import async_api, sync_api
from playwright._impl._async_base import mapping

_T = TypeVar("_T")
_ASYNC_WRAPPER = "_refusalgate_async_wrapper"
_usual_wrapping = mapping.from_maybe_impl


def _wrap_apart(obj: Any, visited: Any = None) -> Any:
    """Playwright caches one wrapper on each object, whichever API made it. Ours goes beside it."""
    wrapper = mapping._mapping.get(getattr(obj, "_api_impl_class", type(obj)))
    if wrapper is None or getattr(obj, "_dispatcher_fiber", None) is None:
        return _usual_wrapping(obj, visited)
    if not hasattr(obj, _ASYNC_WRAPPER):
        setattr(obj, _ASYNC_WRAPPER, wrapper(obj))
    return getattr(obj, _ASYNC_WRAPPER)


mapping.from_maybe_impl = _wrap_apart  # type: ignore[method-assign]


def as_async(page: sync_api.Page) -> async_api.Page:
    """The same page in the async API. Await its calls only inside `run_on`."""
    twin: async_api.Page = mapping.from_impl(page._impl_obj)
    return twin


def run_on(page: sync_api.Page, work: Coroutine[Any, Any, _T]) -> _T:
    """Run `work` on the page's event loop, and wait for it."""
    result: _T = page._sync(work)
    return result
