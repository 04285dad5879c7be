"""Decides what a kernel's records hold, and lays out the shadows."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from ndrange.analysis.loops import Loops
from ndrange.compiler.artifacts import Facts
from ndrange.ir import Const, Instr, Location, Op, ops
from ndrange.ir.graph import Graph
from ndrange.sanitize.checked import TABLE
from ndrange.sanitize.race.accesses import Access, Family
from ndrange.sanitize.race.layout import Layout, Notes, Probe, Track, packed_layout, plain_layout
from ndrange.sanitize.race.model import DEVICE, ITEM, REACH, Kind, Model, Source, Variant
from ndrange.sanitize.subject import Subject

ENTER_GRID_BARRIER, LEAVE_GRID_BARRIER = (Op(f"{step}_grid_barrier", (), "void") for step in ("enter", "leave"))

_OTHER_LOCAL_USE = 2.25  # per byte of the user's: itself, and room for the memory sanitizer
_LOOPING_TIME_BITS = 10


class Plan:
    """`probes` has each access that meets a shadow, with its site."""

    def __init__(
        self, subject: Subject, variant: Variant, instrs: list[Instr], accesses: list[Access], families: list[Family]
    ) -> None:
        self.roots = subject.regions.roots
        sites = [_sites(family) for family in families]
        self.model = _choose_model(subject, variant, instrs, accesses, families, sites)
        self.groups_keep_step = _can_keep_step(instrs)
        self.sources: list[Source] = []
        self.layouts: dict[int, Layout] = {}
        self.families: list[frozenset[int]] = [frozenset(family.roots) for family in families]
        self.probes: dict[Access, tuple[Probe, int]] = {}
        for family, own_sites in zip(families, sites, strict=True):
            self._lay_out(family, own_sites, variant)
        self.may_lack_shadow = next((roots for roots in self.families if TABLE in roots), frozenset())
        self.local_offsets: dict[int, int] = {}
        self.static_shadow_bytes = 0
        self._place_local(variant)

    def notes(self, meetings: Sequence[Location | None]) -> Notes:
        written = frozenset(root for access in self.probes if access.kind.writes for root in access.roots)
        families = tuple((roots, self.layouts[min(roots)]) for roots in self.families)
        shadow = (self.static_local_bytes, self.static_shadow_bytes, self.pooled)
        return Notes(self.model, families, written, tuple(self.sources), tuple(meetings), *shadow)

    def _choose_layout(self, family: Family, tracks: list[Track], variant: Variant) -> Layout:
        """Where all writes cover whole granules, a read of part of one races just if a read of all of it would."""
        is_global = any(self.roots[root].kind == "global" for root in family.roots)
        is_exact = is_global and variant.footprints
        granule = min(access.granule for access in family.accesses if access.kind.writes or is_exact)
        layout = plain_layout(self.model, granule, tracks, any(access.rivals for access in family.accesses))
        share = variant.shadow_share if is_global else None
        if share is None or layout.planes * layout.cell_bytes <= share * layout.granule:
            return layout
        return packed_layout(self.model, granule, tracks, 8 if share * granule >= 8 else 4, variant.id_bits)

    def _lay_out(self, family: Family, sites: dict[Kind, dict[object, Source]], variant: Variant) -> None:
        kinds, tracks = list(sites), []
        for kind, sources in sites.items():
            positions = range(len(self.sources), len(self.sources) + len(sources))
            tracks.append(Track(kind, positions, (len(sources) - 1).bit_length()))
            self.sources += sources.values()
        layout = self._choose_layout(family, tracks, variant)
        self.layouts |= dict.fromkeys(family.roots, layout)
        numbers = {key: number for sources in sites.values() for number, key in enumerate(sources)}
        for access in family.accesses:
            rivals = [kind for kind in access.rivals if kind.reach == ITEM or not access.follows_atomics]
            probe = Probe(
                layout,
                track=kinds.index(access.kind),
                rivals=tuple(sorted(map(kinds.index, rivals))),
                is_watched=bool(access.rivals),
                in_one_granule=access.size is not None and 0 < access.size <= min(layout.granule, access.align),
                is_aligned=access.align >= layout.granule,
                volatile=access.source.volatile and self.model.releases,
                is_contended=self.groups_keep_step and access.pointer.type.space != "local",
            )
            self.probes[access] = probe, numbers[_site_key(access.source)]

    def _place_local(self, variant: Variant) -> None:
        dynamic_shadow_bytes = 0
        for root, layout in self.layouts.items():
            if (info := self.roots[root]).kind == "local" and info.size is None:
                dynamic_shadow_bytes += layout.bytes_for(variant.dynamic_bytes)
            elif info.kind == "local":
                self.local_offsets[root] = self.static_shadow_bytes
                self.static_shadow_bytes += layout.bytes_for(info.size or 0)
        self.static_local_bytes = sum(info.size or 0 for info in self.roots if info.kind == "local")
        self.has_local = any(self.roots[root].kind == "local" for root in self.layouts)
        other_bytes = _OTHER_LOCAL_USE * (self.static_local_bytes + variant.dynamic_bytes)
        needed = other_bytes + self.static_shadow_bytes + dynamic_shadow_bytes
        self.pooled = self.has_local and needed > variant.local_room


def _can_keep_step(instrs: list[Instr]) -> bool:
    """Whether a group can learn how far another has come."""
    used = {value for instr in instrs for value in instr.uses()}
    return any("order" in instr.attrs and instr in used and instr.args[0].type.space != "local" for instr in instrs)


def _time_bits(subject: Subject, instrs: list[Instr]) -> int:
    """Enough to count an item's barriers, if none can be passed twice."""
    ticks = {instr for instr in instrs if instr.op in (ops.BARRIER, ops.SUB_GROUP_BARRIER, ENTER_GRID_BARRIER)}
    if not ticks:
        return 0
    loops = Loops(Graph(subject.kernel))
    passed_once = {instr for block in subject.kernel.blocks if block not in loops.innermost for instr in block.instrs}
    count = sum(2 if instr.op is ENTER_GRID_BARRIER else 1 for instr in ticks)
    return count.bit_length() if loops.reducible and ticks <= passed_once else _LOOPING_TIME_BITS


def _site_key(source: Source) -> object:
    return source._replace(location=None), source.location and source.location[:2]


def _sites(family: Family) -> dict[Kind, dict[object, Source]]:
    """Accesses of one kind on one line share a site."""
    sites: dict[Kind, dict[object, Source]] = {}
    for access in family.accesses:
        sites.setdefault(access.kind, {}).setdefault(_site_key(access.source), access.source)
    return sites


def _choose_model(
    subject: Subject,
    variant: Variant,
    instrs: list[Instr],
    accesses: list[Access],
    families: list[Family],
    sites: list[dict[Kind, dict[object, Source]]],
) -> Model:
    site_bits = max((len(sources).bit_length() for family in sites for sources in family.values()), default=0)
    watched = [access for family in families for access in family.accesses if access.rivals]
    if not watched:
        return Model(site_bits, shares=False, grouped=False, narrow=True)
    atomics = [access for access in accesses if access.is_atomic]
    ordered = [instr for instr in instrs if instr.op is ops.FENCE] + [access.instr for access in atomics]
    reaches = {REACH[instr.attrs["scope"]] for instr in ordered if instr.attrs["order"] != "relaxed"}
    is_scoped = any(access.kind.reach < DEVICE for access in atomics)
    masks = [instr.args[0] for instr in instrs if instr.op is ops.SUB_GROUP_BARRIER]
    signature = subject.kernel.signature
    lanes = (signature and signature.sub_group_size) or Facts().sub_group_size
    releases = bool(atomics and reaches)
    barriers = any(instr.op is ops.BARRIER for instr in instrs)
    is_local = any(subject.regions.roots[root].kind == "local" for access in watched for root in access.roots)
    model = Model(
        site_bits,
        shares=any(not access.kind.is_exclusive for access in watched),
        grouped=barriers or bool(masks) or releases or is_scoped or is_local,
        time_bits=_LOOPING_TIME_BITS if releases else _time_bits(subject, instrs),
        grid_barriers=any(instr.op is ENTER_GRID_BARRIER for instr in instrs),
        barriers=barriers,
        sub_group_barriers=bool(masks),
        partial_barriers=any(not isinstance(mask, Const) or ~mask.bits & (1 << lanes) - 1 for mask in masks),
        releases=releases,
        near_releases=releases and (is_scoped or min(reaches) < DEVICE),
        sub_group_scopes=any(access.kind.reach == REACH["sub_group"] for access in atomics),
    )
    return dataclasses.replace(model, narrow=not model.grouped and model.item_shift + variant.id_bits <= 32)
