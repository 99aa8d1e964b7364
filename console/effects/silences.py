from console.effects.base import Effect, listed
from console.findings.coverage import covered_by
from console.models.silences import Silence


def of_silence(silence: Silence) -> list[Effect]:
    scope = Effect("other", "scope", f"It covers {silence.coverage}.", harmful=False)
    return [scope, *listed("other", "covered", "It silences {} now.", "finding", map(str, covered_by(silence)))]
