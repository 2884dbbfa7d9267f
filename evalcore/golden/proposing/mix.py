"""The mix of a proposal: how many cases of each kind it has."""

from collections.abc import Mapping

from evalcore.cases import KINDS, Kind
from evalcore.errors import InputError
from evalcore.store.suites import Profile


def parse_mix(text: str) -> dict[Kind, float]:
    """Read `typical=75,edge=25`. The numbers are weights, so they needn't add up to 100."""
    pairs = [part.partition("=") for part in text.split(",") if part.strip()]
    mix = {kind.strip().lower(): share.strip().removesuffix("%") for kind, _, share in pairs}
    if len(mix) < len(pairs) or not mix.keys() <= set(KINDS):
        raise InputError(
            f"A mix names each kind once, from {', '.join(KINDS)}: typical=75,edge=25."
        )
    return Profile().override(mix=mix).mix


def shares(mix: Mapping[Kind, float]) -> dict[Kind, float]:
    """Scale a mix's weights so that they add up to 1, with 0 for a kind that it omits."""
    return {kind: mix.get(kind, 0) / sum(mix.values()) for kind in KINDS}


def quotas(size: int, mix: Mapping[Kind, float], have: Mapping[str, int]) -> dict[Kind, int]:
    """Divide `size` by what each kind lacks of its share, once the new cases have joined."""
    if not size:
        return dict.fromkeys(KINDS, 0)
    total = size + sum(have.get(kind, 0) for kind, share in mix.items() if share)
    lack = {kind: max(0, share * total - have.get(kind, 0)) for kind, share in shares(mix).items()}
    exact = {kind: round(size * lacking / sum(lack.values()), 9) for kind, lacking in lack.items()}
    whole = {kind: int(number) for kind, number in exact.items()}
    by_remainder = sorted(KINDS, key=lambda kind: whole[kind] - exact[kind])
    for kind in by_remainder[: size - sum(whole.values())]:
        whole[kind] += 1
    return whole
