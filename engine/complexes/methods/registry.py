"""The detector registry and citations. To add a detector, add a module and a `DETECTORS` entry."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ...formatting import format_count
from ...schema import Citation, Sentence
from ...settings import Settings
from ..constants import MAX_COMPLEX_SIZE, MAX_NESTED_OVERLAP, MAX_OVERLAP

BROHEE_2006 = Citation(
    "Brohée and van Helden 2006",
    "Brohée S, van Helden J (2006) Evaluation of clustering algorithms for protein-protein "
    "interaction networks. BMC Bioinformatics 7:488. doi:10.1186/1471-2105-7-488",
)
BU_2003 = Citation(
    "Bu et al. 2003",
    "Bu D et al. (2003) Topological structure analysis of the protein-protein interaction "
    "network in budding yeast. Nucleic Acids Research 31:2443–2450. doi:10.1093/nar/gkg340",
)
NEPUSZ_2012 = Citation(
    "Nepusz et al. 2012",
    "Nepusz T, Yu H, Paccanaro A (2012) Detecting overlapping protein complexes in "
    "protein-protein interaction networks. Nature Methods 9:471–472. doi:10.1038/nmeth.1938",
)
TRAAG_2019 = Citation(
    "Traag et al. 2019",
    "Traag VA, Waltman L, van Eck NJ (2019) From Louvain to Leiden: guaranteeing well-connected "
    "communities. Scientific Reports 9:5233. doi:10.1038/s41598-019-41695-z",
)
TU_2011 = Citation(
    "Tu et al. 2011",
    "Tu S, Chen R, Xu L (2011) A binary matrix factorization algorithm for protein complex "
    "prediction. Proteome Science 9(Suppl 1):S18. doi:10.1186/1477-5956-9-S1-S18",
)
VAN_DONGEN_2008 = Citation(
    "van Dongen 2008",
    "van Dongen S (2008) Graph clustering via a discrete uncoupling process. SIAM Journal on "
    "Matrix Analysis and Applications 30:121–141. doi:10.1137/040608635",
)

BYY_BMF_PHRASE = f"a reconstruction of BYY-BMF ({TU_2011}), not its authors' code"
MCL_PHRASE = f"Markov clustering ({VAN_DONGEN_2008})"


class Detector(NamedTuple):
    """A complex detection method.

    `module` defines `detect_groups(network, settings, rng)`, a generator of `SearchStep`s. It may
    also define `detect_groups_fast`, an approximation for the reruns that measure stability.
    """

    title: str
    module: str
    # Returns the methods sentence, given the values of `setting_names` as keyword arguments.
    build_sentence: Callable[..., Sentence]
    # The settings that no other detector uses.
    setting_names: tuple[str, ...] = ()
    # Whether the dashboard runs it by default.
    runs_by_default: bool = False
    # Whether it searches the full normalised network; results are then filtered by parent term.
    uses_full_network: bool = False
    max_proteins: float = math.inf
    note: str = ""

    def describe_method(self, settings: Settings) -> Sentence:
        return self.build_sentence(**settings.model_dump(include=set(self.setting_names)))


def _describe_recommended(resolution: float | None, overlap: bool) -> Sentence:
    if resolution:
        return Sentence(
            "Cofunction's recommended method optimised the constant Potts model on degree-adjusted "
            f"edge support with the Leiden algorithm ({TRAAG_2019}) at resolution {resolution:g}, "
            "and clustered the proteins left over at a lower one"
            f"{'; complexes were allowed to overlap' * overlap}.",
            (TRAAG_2019,),
        )
    exclusion = "that shared a protein with a better one"
    if overlap:
        exclusion = (
            f"whose overlap score with a better one exceeded {MAX_OVERLAP:g} "
            f"({MAX_NESTED_OVERLAP:g} if one held the other)"
        )
    return Sentence(
        f"Cofunction's recommended method grew candidates of up to {MAX_COMPLEX_SIZE} proteins "
        "from every protein, by the cosine similarity of their partners, and kept them in order of "
        f"score, skipping any {exclusion}."
    )


def _describe_mcl(inflation: float) -> Sentence:
    return Sentence(f"{MCL_PHRASE} was run at inflation {inflation:g}.", (VAN_DONGEN_2008,))


def _describe_byy_bmf(search: str, restarts: int) -> Sentence:
    phrase, citations = format_count(restarts, "random restart"), [TU_2011]
    if search == "leiden":
        phrase, citations = f"a Leiden search ({TRAAG_2019})", [TU_2011, TRAAG_2019]
    return Sentence(
        f"The unweighted network was factorised with {BYY_BMF_PHRASE}, keeping the highest harmony "
        f"of {phrase} and splitting clusters into their connected parts.",
        tuple(citations),
    )


def _describe_spectral() -> Sentence:
    text = f"The spectral method ({BU_2003}) was run on the unweighted network."
    return Sentence(text, (BU_2003,))


# In display and execution order, fastest first.
DETECTORS: dict[str, Detector] = {
    "recommended": Detector(
        "Recommended",
        f"{__package__}.recommended",
        _describe_recommended,
        setting_names=("resolution", "overlap"),
        runs_by_default=True,
        uses_full_network=True,
    ),
    "mcl": Detector(
        "MCL", f"{__package__}.mcl", _describe_mcl, ("inflation",), runs_by_default=True
    ),
    "byy-bmf": Detector(
        "BYY-BMF",
        f"{__package__}.byy_bmf",
        _describe_byy_bmf,
        setting_names=("search", "restarts"),
        runs_by_default=True,
        note="BYY-BMF is a reconstruction of the published method, and ignores weights.",
    ),
    "spectral": Detector(
        "Spectral", f"{__package__}.spectral", _describe_spectral, max_proteins=3_000
    ),
}


def get_unused_settings(method: str) -> set[str]:
    """Return the names of the settings that only detectors other than `method` use."""
    detector_settings = {name for detector in DETECTORS.values() for name in detector.setting_names}
    return detector_settings.difference(DETECTORS[method].setting_names)
