"""Passes the account's own recent calls through the rules' patterns and the function's parser."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice

from tagheir.aws.calls import Call
from tagheir.aws.gateway import Aws
from tagheir.events.cloudtrail import texts
from tagheir.events.parser import CALL_ID_LENGTH, parse_event
from tagheir.events.triggers import TRIGGERS, event_patterns, is_needed
from tagheir_cli.accounts.deployment import read_log
from tagheir_cli.accounts.history import History, Record, time_of
from tagheir_cli.basics import terminal
from tagheir_cli.basics.finding import Finding, failed, unchecked, warned
from tagheir_cli.basics.terminal import counted, examples_of
from tagheir_cli.doctor.checking import ago
from tagheir_cli.doctor.deployed import HOUR, Deployed, Pattern
from tagheir_cli.doctor.misreading import is_misread

# Karpenter's dry runs can fill a page, so a second is read if the first has too few successes.
_PAGES, _EVENTS_OF_EACH_CALL = 2, 3
_MAX_SECONDS = 90
# An event has had this long to arrive. The shortest retention of the log is a day.
_YOUNGEST, _OLDEST = 300, 20 * HOUR
_ARRIVALS = 10
_REPORT = "Sweeps still tag these. Please report it, with the file of `doctor --evidence FILE`."


@dataclass
class Replay:
    aws: Aws
    # None before any deploy. The blueprint's patterns serve then.
    deployed: Deployed | None
    # The records of each outcome.
    sound: list[Record] = field(default_factory=list)
    missed: list[Record] = field(default_factory=list)
    misread: list[Record] = field(default_factory=list)
    not_sent: list[Record] = field(default_factory=list)
    # Those that a rule should have put on the queue, and that give the function work.
    _due: list[Record] = field(default_factory=list)

    def check_events(self) -> Finding:
        unseen, unasked = self._replay()
        total = sum(map(len, (self.sound, self.missed, self.misread, self.not_sent)))
        if self.missed:
            repair = self.deployed.to_repair if self.deployed else ""
            remedy = (
                f"If `patterns` is not ok: {repair} Otherwise: {_REPORT}" if repair else _REPORT
            )
            return failed("missed", f"no rule matches {_named(self.missed)}", remedy)
        if self.misread:
            return failed("misread", f"the function would misread {_named(self.misread)}", _REPORT)
        detail = f"{counted(total, 'event')} would be handled"
        if unseen:
            detail += f". Not seen, and so not tried: {', '.join(unseen)}"
        if self.not_sent:
            detail = f"CloudTrail does not send {_named(self.not_sent)} to EventBridge as a call"
            return warned("not-sent", detail, _REPORT)
        if unasked:
            return unchecked("time", f"{detail}. There was no time for {', '.join(unasked)}")
        if not total:
            return unchecked(
                "none", "CloudTrail's event history has no call that tagheir listens for"
            )
        return Finding(detail)

    def _replay(self) -> tuple[list[str], list[str]]:
        """Returns the calls of which the history has none, and those that time did not allow."""
        clock, patterns = self.aws.clock, self._patterns()
        history, stop_at = History(self.aws, clock.now() - _YOUNGEST), clock.now() + _MAX_SECONDS
        kinds = self.deployed.settings.resources if self.deployed else ()
        triggers = [trigger for trigger in TRIGGERS if is_needed(trigger.rule, kinds)]
        calls = [(trigger, name) for trigger in triggers for name in trigger.readers]
        unseen, unasked = [], []
        with terminal.percent_progress("Replaying events", len(calls)) as show:
            for done, (trigger, name) in enumerate(calls):
                show(done, 0)
                label = name if trigger.service == "ec2" else f"{trigger.service}:{name}"
                if clock.now() > stop_at:
                    unasked.append(label)
                    continue
                listed = chain.from_iterable(islice(history.pages(trigger.service, name), _PAGES))
                records = list(islice(filter(self._is_of_others, listed), _EVENTS_OF_EACH_CALL))
                unseen += [] if records else [label]
                for record in records:
                    self._sort(history.as_event(record), patterns.get(trigger.rule))
        return unseen, unasked

    def _patterns(self) -> Mapping[str, Pattern | None]:
        if self.deployed:
            return {name: rule.pattern for name, rule in self.deployed.rules.items()}
        return event_patterns("the function's role", "")

    def _is_of_others(self, record: Record) -> bool:
        roles = texts(record, "userIdentity.sessionContext.sessionIssuer.arn")
        return not (self.deployed and self.deployed.deployment.role_arn in roles)

    def _sort(self, event: Record, pattern: Pattern | None) -> None:
        record, work = event["detail"], parse_event(event, "")
        if is_misread(record, work):
            self.misread.append(record)
        elif work and record.get("eventType", "AwsApiCall") != "AwsApiCall":
            self.not_sent.append(record)
        elif work and not (pattern and self._matches(pattern, event)):
            self.missed.append(record)
        else:
            self.sound.append(record)
            self._due += [record] if work else []

    def _matches(self, pattern: Pattern, event: Record) -> bool:
        test = Call("events", "TestEventPattern")
        reply = self.aws.call(test, EventPattern=json.dumps(pattern), Event=json.dumps(event))
        return bool(reply.get("Result"))

    def check_arrivals(self, deployed: Deployed) -> Finding:
        """The history needs no trail, so a good replay says nothing about delivery. This does."""
        now = self.aws.clock.now()
        since = max(now - _OLDEST, deployed.deployment.changed_at + _YOUNGEST)
        due = sorted((r for r in self._due if time_of(r) > since), key=time_of)[-_ARRIVALS:]
        if not due:
            return unchecked(
                "none-due", "CloudTrail shows no recent call that should have reached the function"
            )
        if not (lost := [record for record in due if not any(_lines_naming(deployed, record))]):
            return Finding(f"{len(due)} of {len(due)} recent calls are in the log")
        detail = (
            f"{len(lost)} of {len(due)} recent calls are not in the log: {_named(lost)}, the "
            f"latest {ago(now - time_of(lost[-1]))}"
        )
        advice = "Mend any other check that fails. `doctor --probe` shows where events stop now."
        if len(lost) < len(due):
            return warned("some", detail, f"AWS may drop a few, and sweeps tag those. {advice}")
        return failed("all", detail, advice)


def _lines_naming(deployed: Deployed, record: Record) -> Iterator[bool]:
    call_id, time = record.get("eventID", "")[:CALL_ID_LENGTH], time_of(record)
    group = deployed.deployment.log_group
    for line in read_log(deployed.aws, group, time - 60, f'"{call_id}"', until=time + HOUR):
        yield call_id in line.fields.get("calls", ())


def _named(records: list[Record]) -> str:
    return examples_of([f"{r['eventName']} {r.get('eventID', '')}" for r in records], 3)
