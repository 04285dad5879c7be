"""The end of a program, or of its use of the device."""

from __future__ import annotations

import os
import sys

from ndrange.compat.programs.api.calls import always, load_words
from ndrange.compat.programs.api.memory import release
from ndrange.compat.programs.api.session import Session
from ndrange.compiler.cached import clang_folder
from ndrange.errors import quote_source
from ndrange.runtime.channel import task
from ndrange.sanitize import report


def _release_all(session: Session) -> None:
    for block in list(session.addresses.blocks.values()):
        if block.origin == "registered":
            session.device.adapter.unregister(block.start)
        if block.origin != "variable":
            release(session, block)


def _drop_handles(session: Session) -> None:
    for stream in session.own_streams():
        session.streams.destroy(stream)
    for handle, thing in list(session.handles.items()):
        if thing is not session.streams.legacy:
            del session.handles[handle]


@always
def cudaDeviceReset(session: Session) -> None:
    session.synchronize()
    _drop_handles(session)
    _release_all(session)
    session.limits.clear()
    session.set_lasting_error(0)
    for program in set(session.programs.values()):
        program.variables.reset(session.context.default_queue())


@always
def program_ended(session: Session, status: int) -> None:
    if task.channel is not None:  # a host function has called `exit`, so its stream will never end
        os._exit(status)
    session.synchronize()
    if session.lasting_error:  # the program had no way to free its memory
        _release_all(session)
    # Only the streams that the program has made and not destroyed are leaks.
    for stream in set(session.streams.all()) - session.own_streams():
        with session.waiting():
            stream.queue.close()
    session.status = status
    session.ended.set()


@always
def program_crashed(session: Session, frames: int, count: int, in_kernel: int) -> None:
    sites = filter(None, map(session.library.site_before, load_words(frames, count)))
    site = next((site for site in sites if not site.file.startswith(clang_folder())), None)
    if in_kernel:
        print("in a kernel\nhint: `ndrange check` finds the line", file=sys.stderr, flush=True)
    elif site is not None:
        print(f"at {site}{quote_source(*site)}", file=sys.stderr, flush=True)
    if any(collector.conclude() for collector in report.collectors):
        os._exit(report.FINDINGS_STATUS)
