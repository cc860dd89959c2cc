"""What the Python side of every scorer provides. Its compiled side is in `kernels/scorers/`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeVar

from beamcli.core.settings import Settings

if TYPE_CHECKING:
    from beamcli.scorers.assembly import TextScorer

Built = TypeVar("Built")


class Widening(NamedTuple):
    """How much wider than a plain one a scorer needs the search. The search takes the most of each field."""

    extra_beam: float = 0.0  # nats for the default beam threshold, to keep hypotheses that trail for a while
    extra_reach: float = 0.0  # nats below the token threshold in which any frame may hold a way round a cost
    detour: float = 0.0  # the nats that are worth losing where the best hypothesis nears a cost
    bonus: float = 0.0  # the largest reward, for which a token below the threshold may be worth trying
    lifts: bool = False  # it can lift a hypothesis further than the narrow beam reaches
    constrains: bool = False  # hypotheses may run into dead ends, so more of them are kept
    forces: bool = False  # any token, however unlikely, may be the only way on

    @classmethod
    def widest(cls, widenings: Iterable["Widening"]) -> Self:
        return cls._make(map(max, zip(cls(), *widenings, strict=True)))


class Memo:
    """Keeps the last of each slow-to-build thing, for as long as what it depends on is equal."""

    def __init__(self) -> None:
        self._built: dict[Any, tuple[Any, Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, ()  # what was built points into this process's memory

    def get(self, name: Any, depends_on: Any, build: Callable[[], Built]) -> Built:
        last = self._built.get(name)
        if last is None or last[0] != depends_on:
            last = self._built[name] = depends_on, build()
        return last[1]


class Source(ABC):
    """A scorer's content, read once and before any vocabulary is known. Many decoders may share it.

    Its methods take the settings as they were given, with no defaults filled in.
    """

    options: ClassVar[tuple[str, ...]]  # it is read again when one of these settings is given anew

    def __init__(self) -> None:
        self._memo = Memo()

    @classmethod
    @abstractmethod
    def read(cls, settings: Settings) -> Self | None:
        """None if the settings give it nothing to score."""

    def defaults(self, settings: Settings) -> dict[str, Any]:
        """Values for those of its weights that are not given."""
        return {}

    def widening(self, settings: Settings) -> Widening:
        return Widening()

    @abstractmethod
    def attach(self, scorers: "TextScorer") -> Sequence[str]:
        """Spells the content for their vocabulary and fills its field of `scorers.scorer`. Gives warnings."""

    @abstractmethod
    def describe(self, scorers: "TextScorer") -> dict[str, str]:
        """What was understood, for `inspect`."""
