import pytest
from scipy.stats import binom, binomtest

from evalcore.core import stats


@pytest.mark.parametrize(("hits", "total"), [(0, 5), (5, 5), (1, 2), (18, 20), (940, 1000)])
def test_the_interval_is_wilsons(hits, total):
    ours, theirs = (
        stats.rate(hits, range(total)),
        binomtest(hits, total).proportion_ci(method="wilson"),
    )
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs))


def test_a_family_is_worth_one_case():
    ten_each, one_each = stats.rate(30, [n // 10 for n in range(40)]), stats.rate(3, range(4))
    assert (ten_each.low, ten_each.high) == pytest.approx((one_each.low, one_each.high))


@pytest.mark.parametrize(("gained", "lost"), [(0, 5), (2, 9), (7, 7), (9, 1), (150, 200)])
def test_the_paired_test_is_mcnemars(gained, lost):
    exact = binomtest(gained, gained + lost, alternative="less").pvalue
    assert stats.drop_p_value([1] * gained + [-1] * lost + [0] * 9) == pytest.approx(exact)


@pytest.mark.parametrize(("up", "down"), [(0.05, 0.05), (0.02, 0.2), (0.3, 0.1)])
def test_the_interval_of_a_difference_covers_the_truth_on_30_cases(up, down):
    coverage = 0
    for gained in range(31):
        for lost in range(31 - gained):
            found = stats.paired_difference(gained, lost, range(30))
            if found.low <= up - down <= found.high:
                coverage += binom.pmf(gained, 30, up) * binom.pmf(
                    lost, 30 - gained, down / (1 - up)
                )
    assert coverage >= 0.94


@pytest.mark.parametrize("noise", [0, 4, 14])
def test_the_detectable_drop_is_the_least_with_80_percent_power(noise):
    def power(broken):
        caught = (n for n in range(noise + 1) if binom.cdf(n, noise + broken, 0.5) <= 0.025)
        return sum(binom.pmf(n, noise, 0.5) for n in caught)

    needed = stats.detectable_losses(noise, 0.025, most=200)
    assert power(needed) >= 0.8 > power(needed - 1)
