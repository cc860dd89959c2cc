"""Builds the Aho-Corasick automaton of some weighted phrases, quickly enough to do so for each utterance."""

from beamcli.core.layouts.hotwords import (
    ENDS_HOTWORD,
    HAS_REWARD,
    INSIDE_HOTWORD,
    INSIDE_SUPPRESSED,
    HotwordBuilding,
)
from beamcli.core.layouts.pieces import ROOT, SPACE
from beamcli.core.layouts.status import DONE
from beamcli.kernels.scorers.hotwords import next_node
from beamcli.kernels.support.jit import kernel, routine


@kernel
def _rank(label: int) -> int:
    """Children are sorted by the low five bits of their label."""
    return (label & 31) << 3 | label >> 5


@kernel
def _draft_child(job: HotwordBuilding, parent: int, label: int) -> int:
    """Finds the child, or else adds it in its place among its siblings."""
    drafts, before, node = job.drafts, ROOT, job.drafts[parent].first_child
    while node != ROOT and _rank(drafts[node].label) < _rank(label):
        before, node = node, drafts[node].sibling
    if node != ROOT and drafts[node].label == label:
        return node
    added = job.node_count
    job.node_count += 1
    drafts[added].label, drafts[added].sibling = label, node
    if before == ROOT:
        drafts[parent].first_child = added
    else:
        drafts[before].sibling = added
    return added


@kernel
def _draft_phrase(job: HotwordBuilding, start: int, end: int, weight: float, is_favoured: bool) -> None:
    # Credit grows evenly as a phrase is spelled. The space before it earns none.
    node, first_letter = ROOT, start + (job.phrases[start] == SPACE)
    for index in range(start, end):
        node = _draft_child(job, node, job.phrases[index])
        draft = job.drafts[node]
        draft.flags |= INSIDE_HOTWORD * is_favoured | INSIDE_SUPPRESSED * (
            weight < 0 and index >= first_letter
        )
        if index + 1 < end:
            draft.credit = max(draft.credit, weight / (end - start) * (index + 1 - first_letter))
        else:
            draft.reward += weight
            draft.flags |= ENDS_HOTWORD * is_favoured


@kernel
def _link(job: HotwordBuilding) -> None:
    """Lays the drafts out breadth first. A node also earns what its failure link, a shorter suffix, does."""
    hotwords, count = job.hotwords, 1
    for parent in range(job.node_count):
        hotwords.nodes[parent].children = count
        drafted = job.drafts[job.drafts[parent].queued].first_child
        while drafted != ROOT:
            draft, node = job.drafts[drafted], hotwords.nodes[count]
            link = ROOT if parent == ROOT else next_node(hotwords, hotwords.nodes[parent].value, draft.label)
            reward = hotwords.rewards[count] = draft.reward + hotwords.rewards[link]
            node.label, node.value, node.best = (
                draft.label,
                link,
                max(draft.credit, hotwords.nodes[link].best),
            )
            node.flags = draft.flags | hotwords.nodes[link].flags | HAS_REWARD * (reward != 0)
            hotwords.nodes[parent].mask |= 1 << (draft.label & 31)
            hotwords.nodes[parent].child_count += 1
            job.drafts[count].queued = drafted
            drafted, count = draft.sibling, count + 1


@routine
def build(job: HotwordBuilding) -> int:
    job.node_count = 1
    _draft_child(job, ROOT, SPACE)  # where each word starts
    start = phrase = 0
    for end in range(len(job.phrases)):
        if not job.phrases[end]:
            has_weight = phrase < len(job.weights)
            weight = job.weights[phrase] if has_weight else 0.0
            _draft_phrase(job, start, end, weight, weight > 0 or not has_weight)
            start, phrase = end + 1, phrase + 1
    _link(job)
    job.hotwords.start = next_node(job.hotwords, ROOT, SPACE)
    return DONE
