"""Turns each part's data into the rows of its table. The first row is the heading."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from statistics import geometric_mean

from parts import FRAMEWORKS, INTERFACES, PEERS, SAME_SOURCE, SANITIZERS
from timing import Times, mean_and_worst, speeds

Rows = list[list[str]]
Baselines = Mapping[str, Iterable[str]]  # by the title of a ratio, the peers whose best it is over

BASELINES = {"cpu": {"x same source": SAME_SOURCE, "x tuned": PEERS["cpu"]}, "cuda": {"x NVRTC": PEERS["cuda"]}}
BEHIND_PEERS, BEHIND_OPENCL = 0.97, 1 / 1.15  # speeds under which a kernel is listed as a loss


def markdown(rows: Rows) -> str:
    heading, *body = rows
    rule = ["---:" if all(row[at].lstrip("*")[:1].isdigit() for row in body) else "---" for at in range(len(heading))]
    return "".join(f"| {' | '.join(row)} |\n" for row in (heading, ["---", *rule[1:]], *body))


def _figure(value: float) -> str:
    return f"{value:#.3g}".rstrip(".") if value < 999 else f"{value:,.0f}"


def _joined(suites: Mapping[str, Times]) -> Times:
    titles = next(iter(suites.values()))
    return {title: {name: took for times in suites.values() for name, took in times[title].items()} for title in titles}


def _comparison(
    times: Times, baselines: Baselines, means: Mapping[str, Iterable[str]], unit: str = "ms", each: bool = True
) -> Rows:
    """A row for `each` kernel and for each of the `means`, with the first column's speed over each baseline."""
    ours, factor = next(iter(times)), {"ms": 1, "µs": 1000}[unit]
    ratios = [speeds(times, ours, peers) for peers in baselines.values()]

    def row(title: str, kernels: Iterable[str], mark: str = "") -> list[str]:
        cells = [_figure(factor * geometric_mean(column[name] for name in kernels)) for column in times.values()]
        cells += [f"{mark}{geometric_mean(ratio[name] for name in kernels):,.2f}{mark}" for ratio in ratios]
        return [f"{mark}{title}{mark}", *cells]

    single = [row(name, [name]) for name in times[ours] if each]
    return [[unit, *times, *baselines], *single, *(row(title, kernels, "**") for title, kernels in means.items())]


def _of_suites(suites: Mapping[str, Times], baselines: Baselines, unit: str = "ms", each: bool = True) -> Rows:
    means = {name: next(iter(times.values())) for name, times in suites.items()}
    if len(suites) > 1:
        means["all"] = [kernel for kernels in means.values() for kernel in kernels]
    return _comparison(_joined(suites), baselines, means, unit, each)


def _losses(device: str, suites: Mapping[str, Times]) -> Rows:
    def row(ours: str, title: str, peers: Iterable[str], limit: float) -> list[str]:
        behind = sorted((ratio, name) for name, ratio in speeds(times, ours, peers).items() if ratio < limit)
        return [ours, title, ", ".join(f"`{name}` {ratio:.2f}" for ratio, name in behind) or "none"]

    times, (first, *others) = _joined(suites), INTERFACES
    rows = [row(first, "the best peer", PEERS[device], BEHIND_PEERS)]
    return [["speed of", "over", "kernels"], *rows, *(row(each, first, [first], BEHIND_OPENCL) for each in others)]


def large(device: str, suites: Mapping[str, Times]) -> list[Rows]:
    return [_of_suites(suites, BASELINES[device]), _losses(device, suites)]


def small(device: str, suites: Mapping[str, Times]) -> list[Rows]:
    return [_of_suites(suites, BASELINES[device], "µs", each=False), _losses(device, suites)]


def sizes(device: str, times: Times) -> list[Rows]:
    return [_comparison(times, {"x best peer": [title for title in times if title not in INTERFACES]}, {}, "µs")]


def frameworks(device: str, times: Times) -> list[Rows]:
    return [_comparison(times, {"x best other": FRAMEWORKS}, {"all": times["Python"]})]


def scaling(device: str, times: Times) -> list[Rows]:
    one, *more = times
    ratios = [speeds(times, count, [one]) for count in more]
    rows = [[name, _figure(took), *(f"{ratio[name]:.1f}" for ratio in ratios)] for name, took in times[one].items()]
    return [[["", "ms on one core", *(f"x on {count}" for count in more)], *rows]]


def avx2(device: str, suites: Mapping[str, Times]) -> list[Rows]:
    return [_of_suites(suites, {"x same source": SAME_SOURCE}, each=False)]


def dialect(device: str, suites: Mapping[str, Times]) -> list[Rows]:
    times = _joined(suites)
    ours, peer = times
    return [_comparison(times, {"x": [peer]}, {"all": times[ours]} if len(times[ours]) > 1 else {})]


def sanitizers(device: str, suites: Mapping[str, Times]) -> list[Rows]:
    def cell(times: Times, sanitizer: str) -> str:
        mean, worst = mean_and_worst(ratios := speeds(times, sanitizer, ["none"]))
        return f"{1 / mean:.2f} (`{worst}` {_figure(1 / ratios[worst])})"

    rows = [[name, *(cell(times, sanitizer) for sanitizer in SANITIZERS)] for name, times in suites.items()]
    return [[["", *(f"`{sanitizer}`" for sanitizer in SANITIZERS)], *rows]]


def launch(device: str, figures: Times) -> list[Rows]:
    others = [["", "ndrange", "compared with"]]
    for subject, contenders in figures.items():
        if subject != "launch":
            rest = "; ".join(f"{name} {_figure(figure)}" for name, figure in contenders.items() if name != "ndrange")
            others.append([subject, _figure(contenders["ndrange"]), rest])
    return [(_cuda_launches if device == "cuda" else _cpu_launches)(figures["launch"]), others]


def _cpu_launches(times: Mapping[str, float]) -> Rows:
    rows = [[name, _figure(took), f"{times['Numba `prange`'] / took:.2f}"] for name, took in times.items()]
    return [["", "µs", "x Numba"], *rows]


def _cuda_launches(times: Mapping[str, float]) -> Rows:
    above = {name: took - times["driver"] for name, took in times.items()}
    rows = [[name, _figure(times[name]), f"{ours:.2f}", f"{ours / above['CuPy']:.2f}"] for name, ours in above.items()]
    return [["", "µs", "above the driver", "as a share of CuPy's"], *rows]


def _pairs(corner: str, times: Mapping[str, Mapping[str, list[float]]]) -> list[Rows]:
    rows = [[name, *(f"{a:,.0f} / {b:,.0f}" for a, b in pairs.values())] for name, pairs in times.items()]
    return [[[corner, *next(iter(times.values()))], *rows]]


def start(device: str, times: Mapping[str, Mapping[str, list[float]]]) -> list[Rows]:
    return _pairs("ms, cold / cached", times)


def compiling(device: str, times: Mapping[str, Mapping[str, list[float]]]) -> list[Rows]:
    return _pairs("ms, usual / tenfold", times)
