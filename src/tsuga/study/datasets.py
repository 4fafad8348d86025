"""The example data: a simulated survey that ships with the package, and the real case study."""

from pathlib import Path

from tsuga.data.read import read_survey
from tsuga.data.survey import Survey
from tsuga.errors import TsugaError

DATA = Path(__file__).parent.parent / "examples"

CASE_STUDY_URL = (
    "https://raw.githubusercontent.com/ltalluto/vu_advstats_students/"
    "299706359105b0e828e2f77c7a1143b472923252/data/treedata.csv"
)
CASE_STUDY_SHA256 = "024a3223fa5401bbd925856a014bd76c7e7408863cc47b4d17f593664c347d4c"


def simulated_survey() -> Path:
    """The bundled survey. It is simulated: no row describes a real plot.

    Returns
    -------
    pathlib.Path

    Examples
    --------
    >>> tsuga.read_survey(tsuga.simulated_survey()).simulated
    True
    """
    return (DATA / "simulated_survey.csv").resolve()


def example_survey(folder: str | Path = "data") -> Survey:
    """The real hemlocks if they have been downloaded to `folder`, else the simulated survey.

    Parameters
    ----------
    folder : str or path
        Where `make case-study` puts treedata.csv.

    Returns
    -------
    Survey

    Examples
    --------
    >>> len(tsuga.example_survey().groups)
    16
    """
    real = Path(folder) / "treedata.csv"
    if real.exists():
        return read_survey(real, species="Tsuga canadensis")
    return read_survey(simulated_survey())


def case_study_file(url: str = CASE_STUDY_URL, folder: str | Path = "data") -> Path:
    """The real survey, `folder`/treedata.csv, downloaded if absent and checked by its SHA-256."""
    import pooch

    path = Path(folder).absolute() / "treedata.csv"
    # pooch would replace a file that differs, and it may hold someone's corrections.
    if path.exists() and pooch.file_hash(path) != CASE_STUDY_SHA256:
        raise TsugaError(
            f"{path} differs from the published file. Move it away to download that again, "
            "or use it as it is with `make case-study DATA=path/to/treedata.csv`."
        )
    try:
        pooch.retrieve(url, CASE_STUDY_SHA256, fname=path.name, path=path.parent)
    except (OSError, ValueError) as error:  # a failed request; a wrong checksum
        raise TsugaError(
            f"Could not download the case study's data: {error}\n"
            f"Fetch {url} some other way, then run `make case-study DATA=path/to/treedata.csv`."
        ) from error
    return path


if __name__ == "__main__":
    try:
        case_study_file()
    except TsugaError as error:
        raise SystemExit(str(error)) from None
