"""How `schedule` and `webhook` are written."""

from datetime import datetime
from typing import Any

from agentsandbox.definition.forms import TEXT, Form, Mistake
from agentsandbox.definition.variables import plain_variable
from agentsandbox.errors import did_you_mean

_CRON_HELP = 'Write minute, hour, day, month and weekday: "0 9 * * MON-FRI".'


def _cron(value: Any) -> str:
    from cronsim import CronSim, CronSimError

    if not isinstance(value, str) or len(value.split()) != 5:
        raise Mistake("is not a cron pattern of five fields", _CRON_HELP)
    try:
        first = next(CronSim(value, datetime(2000, 1, 1)), None)
    except (CronSimError, ValueError) as error:
        raise Mistake(f"is not a cron pattern ({str(error).lower()})", _CRON_HELP) from None
    if not first:
        raise Mistake("never comes", "Check its day, month and weekday.")
    return " ".join(value.split())


def _timezone(value: Any) -> str:
    from zoneinfo import ZoneInfo, available_timezones

    name = TEXT.read(value)
    try:
        # It is another zone on each machine.
        if name != "localtime":
            return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        pass
    known, advice = available_timezones() - {"localtime"}, "Write one such as Europe/Paris."
    raise Mistake("is not a time zone", did_you_mean(name, sorted(known), advice))


def _secret_names(value: Any) -> tuple[str, ...]:
    listed = value if isinstance(value, list | tuple) else [value]
    variables = (plain_variable(each.strip()) for each in listed if isinstance(each, str))
    found = [each.name for each in variables if each and each.holder == "secrets"]
    if not found or len(found) < len(listed):
        remedy = 'Write "{{ secrets.NAME }}", or a list of them, and set NAME on the server.'
        raise Mistake("does not name a secret", remedy, private=True)
    return tuple(found)


def short_for(key: str, form: Form, model: type) -> Form:
    """A mapping of the keys of `model`, or only the value of `key`, which it must have."""

    def read(value: Any) -> Any:
        return value if isinstance(value, dict) else model(**{key: form.read(value)})

    return Form(read, form.schema, nested=model, needs=key)


CRON = Form(_cron, {"type": "string"})
TIMEZONE = Form(_timezone, {"type": "string"})
_REFERENCE = {"type": "string", "pattern": r"^\s*\{\{\s*secrets\.\S+\s*\}\}\s*$"}
SECRETS = Form(
    _secret_names, {"anyOf": [_REFERENCE, {"type": "array", "items": _REFERENCE, "minItems": 1}]}
)
