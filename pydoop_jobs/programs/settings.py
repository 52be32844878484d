"""Divides what `--set` and `settings=` give into the job's settings and Hadoop's."""

import difflib
import os
from collections.abc import Iterable, Mapping
from typing import Any

from hdfs_tools.errors import UserError
from pydoop_jobs.job import Setting
from pydoop_jobs.programs import hadoop_settings
from pydoop_jobs.programs.program import Translation

TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def assigned(assignments: Iterable[str]) -> dict[str, str]:
    """Return a command line's `KEY=VALUE` words as a dict."""
    given: dict[str, str] = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals or not name.strip():
            raise UserError(f"the setting {assignment}: write it as KEY=VALUE")
        given.pop(name.strip(), None)  # The order matters where a setting has two names.
        given[name.strip()] = text
    return given


def with_hadoops_as_text(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings with Hadoop's values converted to text, and the job's unchanged."""
    given = dict(values)
    for name in filter(hadoop_settings.is_hadoops, values):
        text = str(values[name])
        given[name] = text.lower() if isinstance(values[name], bool) else text
    return given


def resolve(
    translation: Translation, values: Mapping[str, Any], *, from_python: bool
) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the job's settings, parsed and with defaults, and separately Hadoop's settings.

    An unknown name is refused, unless the call is from Python and the job declares no settings.
    """
    declared = translation.job.settings
    settings = {name: _value(name, each, values.get(name)) for name, each in declared.items()}
    conf = {}
    for name, value in values.items():
        if name in declared:
            continue
        if hadoop_settings.is_hadoops(name) or translation.takes_any_setting:
            conf[name] = str(value)
        elif from_python and not declared:
            settings[name] = value
        else:
            close = difflib.get_close_matches(name, declared, 1)
            known = f"It has {', '.join(declared) or 'none'}."
            hint = f"Did you mean {close[0]}?" if close else known
            raise UserError(f"the job has no setting {name}. {hint}")
    hadoop_settings.refuse_ours(conf)
    hadoop_settings.refuse_record_level(conf, translation.java)
    return settings, hadoop_settings.with_new_names(conf)


def _value(name: str, setting: Setting, text: Any) -> Any:
    if isinstance(text, os.PathLike) or (setting.parse and type(text) in (int, float)):
        text = str(text)
    if text is not None and not isinstance(text, str):
        return text
    if text is None:
        needs_parsing = setting.parse and isinstance(setting.default, str)
        if not needs_parsing:
            return setting.default
        text = setting.default
    parse: Any = setting.parse or (str if setting.default is None else type(setting.default))
    try:
        return _truth(text) if parse is bool else parse(text)
    except ValueError as mistake:
        raise UserError(f"the setting {name}={text:.80}: {mistake}") from None
    except UserError:
        raise
    except Exception as failure:
        raise UserError(f"the setting {name}={text:.80}: its parser raised {failure!r}") from None


def _truth(text: str) -> bool:
    if text.lower() not in TRUTHS:
        raise ValueError("it takes true or false")
    return TRUTHS[text.lower()]
