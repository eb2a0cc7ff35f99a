"""One `flow run`: start, reload on each edit, stop cleanly, and give the account."""

import gc
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack
from enum import IntEnum
from typing import NamedTuple

from flowlang.diagnostics import Diagnostic
from flowlang.diagnostics.render import count_errors, print_diagnostics
from flowlang.plan.loader import Loaded
from flowlang.plan.model import Plan
from flowlang.runtime.account import account
from flowlang.runtime.changes import describe_changes
from flowlang.runtime.deployment import Deployment
from flowlang.runtime.engine import Engine
from flowlang.runtime.logs import log
from flowlang.runtime.watcher import Watcher
from flowlang.sdk import StartError, TransientError
from flowlang.store.interface import StoreError

DRAIN_SECONDS = 5.0
_COLLECT_EVERY_SECONDS, _COLLECT_ALL_EVERY_SECONDS = 2.0, 300.0
_REFUSALS = (StartError, StoreError, TransientError)


class ExitCode(IntEnum):
    DONE = 0
    FAILED = 1
    DEAD_LETTERS = 3


class Reload(NamedTuple):
    time: float
    applied: bool
    summary: str
    diagnostics: list[Diagnostic]


class Runner:
    def __init__(self, engine: Engine, load: Callable[[], Loaded]) -> None:
        self.engine = engine
        self.deployment = Deployment(engine)
        self.reloads = deque[Reload](maxlen=20)
        self._load = load
        self._edited = False

    def run(
        self,
        loaded: Loaded,
        *,
        seconds: float | None = None,
        watch: bool = True,
        attachments: Iterable[Callable[["Runner"], AbstractContextManager[object]]] = (),
    ) -> ExitCode:
        """`attachments`, such as the console, are open from when the flows start until they have stopped."""
        assert loaded.plan
        with ExitStack() as attached:
            try:
                self._apply(loaded.plan, loaded)
                for attach in attachments:
                    attached.enter_context(attach(self))
            except _REFUSALS as error:
                log.error("%s", error)
                self._stop(None, drain=False)
                return ExitCode.FAILED
            return self._run_to_the_end(loaded, seconds, watch)

    def _run_to_the_end(self, loaded: Loaded, seconds: float | None, watch: bool) -> ExitCode:
        engine, deployment = self.engine, self.deployment
        watcher = Watcher(loaded.files.stamps, self._on_edit) if watch and not engine.options.once else None
        if not engine.options.once:
            names = ", ".join([*deployment.services, *deployment.flows])
            log.info("running %s%s", names, "; edits take effect as you save" if watcher else "")
        completed = self._serve(watcher, seconds)
        self._stop(watcher, drain=not completed)
        return self._close_the_books(completed)

    def _serve(self, watcher: Watcher | None, seconds: float | None) -> bool:
        """Tells whether a `once` run got to its end."""
        engine = self.engine
        deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
        collect_at = time.monotonic() + _COLLECT_EVERY_SECONDS
        collect_all_at = time.monotonic() + _COLLECT_ALL_EVERY_SECONDS
        while not (engine.stop_requests or engine.failure) and (left := deadline - time.monotonic()) > 0:
            engine.changed.clear()
            if (now := time.monotonic()) >= collect_at:
                # The collector's own trigger counts objects, and a few in a cycle may hold megabytes.
                gc.collect(2 if now >= collect_all_at else 1)
                collect_at = now + _COLLECT_EVERY_SECONDS
                collect_all_at = now + _COLLECT_ALL_EVERY_SECONDS if now >= collect_all_at else collect_all_at
                engine.warn_if_the_state_has_gone()
            if engine.options.once and self.deployment.is_idle():
                return True
            if engine.pool:
                engine.pool.revive()
            if engine.cluster:
                engine.cluster.take_part(self.deployment)
            if self._edited and watcher:
                self._edited = False
                self._reload(watcher)
                collect_at = collect_all_at = time.monotonic() + _COLLECT_EVERY_SECONDS  # the old plan, with its tables
            else:
                engine.changed.wait(min(left, 0.1))
        return False

    def _apply(self, plan: Plan, loaded: Loaded) -> None:
        if cluster := self.engine.cluster:
            cluster.look_around()
        self.deployment.apply(plan, loaded.files.stamps)
        if cluster:
            cluster.describe(plan, loaded.files.texts)
        if self.engine.pool:
            self.engine.pool.follow(self.deployment, loaded)

    def _on_edit(self) -> None:
        self._edited = True
        self.engine.changed.set()

    def _reload(self, watcher: Watcher) -> None:
        loaded, running = self._load(), self.deployment.plan
        watcher.watch(loaded.files.stamps)
        print_diagnostics(loaded.diagnostics)
        try:
            if loaded.plan is None:
                applied, summary = (
                    False,
                    f"not reloaded, because of {count_errors(loaded.diagnostics)}; the old flow goes on",
                )
            else:
                self._apply(loaded.plan, loaded)
                applied, summary = (
                    True,
                    f"reloaded: {'; '.join(describe_changes(running, loaded.plan)) or 'nothing changed'}",
                )
        except _REFUSALS as error:
            applied, summary = False, f"not reloaded, and the old flow goes on: {error}"
        self.reloads.append(Reload(self.engine.clock.now(), applied, summary, loaded.diagnostics))
        (log.info if applied else log.error)("%s", summary)

    def _stop(self, watcher: Watcher | None, drain: bool) -> None:
        engine, requests = self.engine, self.engine.stop_requests
        if requests:
            log.info("stopping; a second signal ends the wait for deliveries")
        if watcher:
            watcher.close()
        if engine.pool:
            engine.pool.close()
        self.deployment.stop_taking()
        deadline = time.monotonic() + DRAIN_SECONDS
        # A second signal ends the wait.
        while drain and not engine.failure and engine.stop_requests == requests and time.monotonic() < deadline:
            engine.changed.clear()
            if self.deployment.is_idle():
                break
            engine.changed.wait(0.05)
        if engine.stop_requests != requests:
            self.deployment.abandon_calls()
        self.deployment.close()

    def _close_the_books(self, completed: bool) -> ExitCode:
        engine, deployment = self.engine, self.deployment
        for line in account(deployment):
            log.info("%s", line)
        made_dead_letters = any(tally.dead for tally in deployment.tallies.values())
        if made_dead_letters:
            log.info("see the dead letters with `flow dead-letters list %s`", engine.state_option)
        if engine.failure or any(flow.gave_up for flow in deployment.flows.values()):
            return ExitCode.FAILED
        if engine.options.once and not completed:
            log.warning("stopped before the input was finished; the next run goes on from here")
            return ExitCode.FAILED
        return ExitCode.DEAD_LETTERS if made_dead_letters and engine.options.once else ExitCode.DONE
