"""What a call costs. An unknown price is None, never zero."""

from collections.abc import Mapping

from evalcore.models.chat.base import Reply, split_model
from evalcore.settings import Price

BATCH_DISCOUNT = 0.5


def cost_of(model: str, reply: Reply, prices: Mapping[str, Price]) -> float | None:
    """Return US dollars, by the user's own price for the model or else by `genai-prices`."""
    provider, name = split_model(model)
    if provider == "local":
        return 0.0
    if own := prices.get(model) or prices.get(name):
        cost = (reply.input_tokens * own.input + reply.output_tokens * own.output) / 1e6
    else:
        import genai_prices

        usage = genai_prices.Usage(
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cache_read_tokens=reply.cache_read_tokens,
            cache_write_tokens=reply.cache_write_tokens,
        )
        try:
            cost = float(genai_prices.calc_price(usage, name, provider_id=provider).total_price)
        except (LookupError, ValueError):
            return None
    return cost * BATCH_DISCOUNT if reply.batched else cost


def dollars(amount: float | None) -> str:
    """Write a cost for people, with enough digits to tell small runs apart."""
    if amount is None:
        return "unknown"
    digits = 2 if amount == 0 or abs(amount) >= 0.1 else 4
    return f"{'-' if amount < 0 else ''}${abs(amount):,.{digits}f}"
