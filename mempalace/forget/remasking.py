"""Masks what is stored already: by today's rules, or a string that the user names."""

import re
from itertools import accumulate, pairwise

from mempalace.agents.record_copies import is_structural
from mempalace.core.config import Config
from mempalace.core.errors import PalaceError
from mempalace.forget import mentions, rewriting
from mempalace.forget.purging import purge
from mempalace.forget.results import Masking
from mempalace.masking.known import NewSecretMasker
from mempalace.masking.masker import Masker
from mempalace.screen.screening import Screen
from mempalace.store import archive, archive_checks, editing, features, markers, sources, tombstones
from mempalace.store.calls import patches_of
from mempalace.store.connection import Ledger
from mempalace.store.opening import open_for_writing, require_palace
from mempalace.store.texts import pieces_of

_SHORTEST = 6  # characters of a string to mask
_LONGEST = 10_000
_MESSAGES_AT_ONCE = 500  # in one transaction, so that hooks get in between


def remask(config: Config, secret: str | None, dry_run: bool) -> Masking:
    """Mask everything stored by the current rules, or mask one `secret` wherever it occurs.

    It can be interrupted and run again.
    """
    require_palace(config.palace)
    with open_for_writing(config) as ledger:
        screen = Screen(config, ledger)
        if secret is not None:
            _require_maskable(ledger, secret)
            screen.masker = NewSecretMasker(secret, tombstones.keys_of(ledger, tombstones.SECRET))
        if not dry_run:
            _store_secret_keys(ledger, screen.masker)
        # Counted first, because masking a message also makes some of these values again.
        with ledger.snapshot():
            fields = list(rewriting.changed_fields(ledger, screen.masker.mask))
        messages = _mask_messages(ledger, screen.masker, dry_run)
        if not dry_run:
            with ledger.writing():
                features.catch_up(ledger)
                for field in list(rewriting.changed_fields(ledger, screen.masker.mask)):
                    rewriting.rewrite_field(ledger, field)
        chunks = _mask_archive(ledger, screen, dry_run)
        if dry_run:
            return Masking(messages, len(fields), chunks)
        _store_secret_keys(ledger, screen.masker)  # which has learned what stood before the secret
        with ledger.writing():
            mentions.request_purge(ledger, ())
        return Masking(messages, len(fields), chunks, purge(ledger, config))


def _store_secret_keys(ledger: Ledger, masker: Masker) -> None:
    """Store the digests of a named secret as tombstones, so that later saves mask it too."""
    if isinstance(masker, NewSecretMasker):
        with ledger.writing():
            tombstones.add(ledger, tombstones.SECRET, masker.keys)
            markers.count_deletion(ledger)  # so that a save under way looks again


def _require_maskable(ledger: Ledger, secret: str) -> None:
    """Raise if a string is too short or long to mask, or is part of an id, time or field name."""
    if not _SHORTEST <= len(secret.strip()) <= _LONGEST:
        raise PalaceError(
            f"The text must have {_SHORTEST} to {_LONGEST:,} characters; for a shorter one, "
            "add what stands beside it."
        )
    is_time = re.fullmatch(r"[\d:.TZ-]*[:-][\d:.TZ-]*", secret) and re.search(
        r"\d\d[:-]\d\d\b", secret
    )
    if is_structural(secret) or is_time or rewriting.is_part_of_an_id(ledger, secret):
        raise PalaceError(
            "That text is part of an id, a time or a field name that transcripts need; "
            "add what stands beside it, or forget the exchange."
        )


def _mask_messages(ledger: Ledger, masker: Masker, dry_run: bool) -> int:
    """Mask every stored message, and count those that change."""
    every = rewriting.message_ids(ledger)
    count = 0
    for first in range(0, len(every), _MESSAGES_AT_ONCE):
        with ledger.snapshot() if dry_run else ledger.writing():
            for message in every[first : first + _MESSAGES_AT_ONCE]:
                if _mask_message(ledger, masker, message, dry_run):
                    count += 1
    return count


def _mask_message(ledger: Ledger, masker: Masker, message: int, dry_run: bool) -> bool:
    """Mask one message and its patches, unless it is a dry run. True if that changes them."""
    pieces = {piece.drawer: piece.text for piece in pieces_of(ledger, message)}
    patches = patches_of(ledger, message)
    bounds = pairwise([0, *accumulate(map(len, pieces.values()))])
    masked = dict(zip(pieces, masker.mask_pieces("".join(pieces.values()), bounds), strict=True))
    masked_patches = {row: masker.mask(patch) for row, patch in patches.items()}
    has_changed = (masked, masked_patches) != (pieces, patches)
    if has_changed and not dry_run:
        editing.rewrite_message(ledger, message, masked, masked_patches)
    return has_changed


def _mask_archive(ledger: Ledger, screen: Screen, dry_run: bool) -> int:
    """Mask the archive, one chunk in each transaction, and count the chunks that change."""
    count = 0
    paths = {source: path for _, source, path, *_ in archive_checks.listing(ledger)}
    for source, path in paths.items():
        kind = sources.kind_of(ledger, source)
        offset: int | None = 0
        while offset is not None:
            with ledger.snapshot() if dry_run else ledger.writing():
                # Looked up each time, since a mine may merge chunks between two transactions.
                if not (rows := archive.rows_at(ledger, source, offset)):
                    break
                row, start, stop = rows[0]
                data = archive.read(ledger, row)
                masked = screen.remask_chunk(path, data, kind)
                if masked != data:
                    count += 1
                    if not dry_run:
                        archive.replace(ledger, row, archive.Chunk(start, stop, masked))
            reached = max(offset, start)
            offset = next((later for _, later, _ in rows if later > reached), None)
    return count
