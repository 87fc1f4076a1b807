"""`status` and `doctor`: they inspect a palace and all that saving needs, and change nothing."""

import os
from collections.abc import Iterator

from mempalace import failure_log
from mempalace.agents import registry, session_files, setups
from mempalace.agents.contract import LiveAgent
from mempalace.capture import config_check, discovery
from mempalace.capture.save import Saver
from mempalace.core import clock, disk, platform, skipping
from mempalace.core.config import Config
from mempalace.core.errors import ConfigError, PalaceError, UnreadableError, describe
from mempalace.core.findings import FAULT, OK, WARNING, Finding
from mempalace.core.wording import counted, megabytes
from mempalace.forget import mentions
from mempalace.health.results import Status
from mempalace.health.unknown_calls import check_calls
from mempalace.install import predecessor
from mempalace.learning import learning_queries
from mempalace.recall import recalls
from mempalace.screen.pauses import Pauses
from mempalace.store import counts, integrity, markers, refiling, sources, vectors
from mempalace.store.connection import Ledger
from mempalace.store.opening import ledger_path, open_for_reading
from mempalace.vectors import index_maintenance, model_choice
from mempalace.vectors.contract import require_backend
from mempalace.vectors.embedders.loading import is_missing, lacking_runtime, load_embedder
from mempalace.vectors.folder import IndexFolder

_MINE, _REPAIR = "mempalace mine", "mempalace repair"
_WARN_AT = 5  # `doctor` warns when free space is under this many times the floor


def run_checks(config: Config) -> list[Finding]:
    """Run all of `doctor`'s checks, and return their findings."""
    findings = [finding for agent in registry.all_live() for finding in _check_agent(agent, config)]
    findings += [Finding("config", WARNING, each) for each in config_check.find_problems(config)]
    last_save = 0
    try:
        with open_for_reading(config.palace) as ledger:
            last_save = sources.last_save(ledger)
            findings += _check_palace(ledger, config, last_save)
    except PalaceError as error:
        fix = _REPAIR if _REPAIR in str(error) else None
        findings.append(Finding("ledger", FAULT, str(error), fix))
    findings += [Finding("3.x", WARNING, *each) for each in predecessor.advice(config)]
    findings += [Finding("drive", WARNING, each) for each in disk.drive_warnings(config)]
    return [*findings, *_check_skipped_items(), _check_last_failure(last_save), _check_disk(config)]


def _check_agent(agent: LiveAgent, config: Config) -> list[Finding]:
    """Check a coding agent's setup, or say that it is present but not set up."""
    if agent.is_set_up(config) or setups.entry(config, agent.name) or agent.has_hooks(config):
        return agent.check(config)
    detail = f"found, and not set up; `mempalace install --agent {agent.name}` does that"
    return [Finding(agent.name, OK, detail)] if agent.is_present(config) else []


def _check_disk(config: Config) -> Finding:
    """Check that the palace's disk has enough free space."""
    free, floor = disk.free_and_floor(config)
    detail = f"{megabytes(free)} free, and saving stops under {megabytes(floor)}"
    if free >= _WARN_AT * floor:
        return Finding("disk", OK, detail)
    return Finding("disk", FAULT if free < floor else WARNING, f"only {detail}")


def _check_index(ledger: Ledger, config: Config) -> Finding:
    """Check that the vector index is usable, up to date and not overgrown."""
    backend = index_maintenance.backend_for(ledger, config)
    spaces = vectors.spaces(ledger)
    if backend == index_maintenance.EXACT or not spaces:
        return Finding("index", OK, "vectors are scanned exactly")
    try:
        require_backend(backend)
    except PalaceError as error:
        return Finding("index", FAULT, str(error))
    size = disk.size_of(IndexFolder(config.palace).live)
    if size > index_maintenance.size_limit(ledger, spaces[0]) / 2:
        return Finding("index", WARNING, f"{backend} has grown to {megabytes(size)}", _REPAIR)
    if index_maintenance.is_behind(ledger, config):
        return Finding("index", WARNING, f"{backend} is behind or damaged; search is exact", _MINE)
    return Finding("index", OK, f"{backend}, {megabytes(size)}")


def _check_palace(ledger: Ledger, config: Config, last_save: int) -> Iterator[Finding]:
    """Yield `doctor`'s findings on the ledger, saving, model and index, or only on any damage."""
    from concurrent.futures import ThreadPoolExecutor  # slow, and `status` has no need of it

    with ThreadPoolExecutor(1) as pool:  # both checks read much of the file
        index_damage = pool.submit(_find_index_damage, config)
        found = integrity.problems(ledger)
    if found:
        yield Finding("ledger", FAULT, f"damaged: {' '.join(found[0].split())[:120]}", _REPAIR)
        return
    if problem := index_damage.result():
        yield Finding("ledger", FAULT, problem, _REPAIR)
    elif mentions.last_purge(ledger):
        yield Finding("ledger", WARNING, "a deletion's traces are not cleared yet", _MINE)
    elif markers.is_rewrite_due(ledger):
        problem = "the disk had no room to clear a deletion's last traces"
        yield Finding("ledger", WARNING, problem, "mempalace compact")
    else:
        yield Finding("ledger", OK, f"sound, with {counted(counts.drawers(ledger), 'drawer')}")
    if since := Pauses(config.home).paused_since:
        problem = f"paused since {clock.to_local(since)}"
        yield Finding("last save", WARNING, problem, "mempalace unpause")
    else:
        yield Finding("last save", OK, clock.to_local(last_save) if last_save else "none yet")
    if due := refiling.count_due(ledger):
        left = f"{due:,} of {counted(counts.sessions(ledger), 'session')}"
        yield Finding("upgrade", WARNING, f"{left} to read again", "mempalace reread")
    yield _check_transcripts(ledger, config)
    unknown = ", ".join(f"{n:,} {kind}" for kind, n in counts.unknown_records(ledger).items())
    if unknown:
        yield Finding("records", WARNING, f"archived but not understood: {unknown}")
    else:
        yield Finding("records", OK, "all of known types")
    yield from check_calls(ledger)
    yield _check_model(ledger, config)
    yield from _check_language(ledger, config)
    yield _check_index(ledger, config)


def _find_index_damage(config: Config) -> str | None:
    """Describe any damage to the keyword index or the stored vectors, or return None."""
    from mempalace.vectors.damage import damaged_blocks  # loads numpy

    with open_for_reading(config.palace) as ledger:
        if problem := integrity.keyword_problem(ledger):
            return f"the keyword index is damaged: {problem}"
        with ledger.snapshot():
            if damaged_blocks(ledger) or integrity.misfiled_vectors(ledger):
                return "some vectors are damaged or lost, so search by meaning is wrong"
    return None


def _check_transcripts(ledger: Ledger, config: Config) -> Finding:
    """Check that every transcript that should be saved is readable and fully saved."""
    config = registry.DEFAULT.with_plugin_scopes(config)
    saver = Saver(ledger, config, scoped=True)
    emptied = markers.emptied_at(ledger)
    unsaved = 0
    for agent in (each for each in registry.all_live() if each.is_set_up(config)):
        saver.coverage = setups.config_for_agent(config, agent.name)
        moved = discovery.find_moved_histories(ledger, config, agent)
        for path in dict.fromkeys(map(platform.realpath, [*agent.find_histories(config), *moved])):
            try:
                if not session_files.exists(path) and (error := session_files.why_unreadable(path)):
                    return Finding("transcripts", FAULT, describe(error))
                file = session_files.containing_file(path)
                if os.path.isfile(file) and os.path.getmtime(file) * 1000 > emptied:
                    history = agent.history(path)
                    if saver.changed_files(history) and not saver.reason_to_skip(history):
                        unsaved += 1
            except (ConfigError, UnreadableError) as failure:
                return Finding("transcripts", FAULT, str(failure))
            except OSError as failure:
                return Finding("transcripts", WARNING, describe(failure))
    if unsaved:
        problem = f"{counted(unsaved, 'transcript')} with unsaved text"
        return Finding("transcripts", WARNING, problem, _MINE)
    return Finding("transcripts", OK, "all are saved")


def _check_model(ledger: Ledger, config: Config) -> Finding:
    """Check that the embedding model loads, and is the one that made the stored vectors."""
    from mempalace.vectors import identity  # loads numpy

    model = model_choice.palace_model(ledger, config)
    try:
        embedder = load_embedder(config, model)
    except PalaceError as error:
        remedy = None if lacking_runtime(config, model) else _MINE
        return Finding("model", WARNING, str(error), remedy)
    try:
        space = model_choice.vector_set_of(ledger, model)
        warning = identity.check_model(space, embedder) if space else None
    except PalaceError as error:
        return Finding("model", FAULT, str(error), "mempalace reembed")
    if warning:
        return Finding("model", WARNING, warning, "mempalace reembed")
    waiting = vectors.count_pending(ledger, config.embed_everything)
    return Finding("model", OK, f"{model}; {counted(waiting, 'drawer')} to embed")


def _check_model_is_here(ledger: Ledger, config: Config) -> list[Finding]:
    """Check, without loading a model, that the stored vectors can be searched."""
    model = model_choice.palace_model(ledger, config)
    try:
        if not model_choice.vector_set_of(ledger, model):
            return []
    except PalaceError:
        return [Finding("model", FAULT, f"{model} is configured, but did not embed this palace")]
    model = vectors.spaces(ledger)[0].model or model  # which answers during a change
    if is_missing(config, model):
        return [Finding("model", WARNING, f"{model} is not on this machine")]
    return []


def _check_language(ledger: Ledger, config: Config) -> list[Finding]:
    """Warn if the palace needs the multilingual model, and is not searched with it yet."""
    if not model_choice.awaits_multilingual_model(ledger, config):
        return []
    problem = "talk that is not in English goes by keyword, until the multilingual model is ready"
    return [Finding("language", WARNING, problem, _MINE)]


def _check_skipped_items() -> list[Finding]:
    """Warn about any items that a fault in mempalace made it skip this week."""
    if not (items := skipping.skipped_since(clock.now() - 7 * clock.DAY)):
        return []
    detail = (
        f"a fault in mempalace cost {counted(len(items), 'item')} this week, last {items[-1]}; "
        f"the text is saved, and {skipping.log_path()} has the list"
    )
    return [Finding("skipped", WARNING, detail)]


def _check_last_failure(last_save: int) -> Finding:
    """Report the last logged failure, as a warning unless saving has worked since."""
    if not (failure := failure_log.last()):
        return Finding("last failure", OK, "none")
    time, text = failure
    detail = f"{clock.to_local(time)}, {text}"
    if time < last_save:
        return Finding("last failure", OK, f"{detail} (saving has worked since)")
    return Finding("last failure", WARNING, detail, _MINE)


def status(ledger: Ledger, config: Config) -> Status:
    """Gather a palace's counts, sizes and warnings."""
    paused_since = Pauses(config.home).paused_since
    files = (ledger_path(config.palace) + suffix for suffix in ("", "-wal"))
    index = IndexFolder(config.palace)
    model_problems = _check_model_is_here(ledger, config)
    checks = [_check_disk(config), _check_index(ledger, config), *model_problems]
    checks += [*check_calls(ledger), *_check_language(ledger, config)]
    last_message = counts.last_message_time(ledger)
    recalled = recalls.totals(ledger)
    return Status(
        palace=config.palace,
        learning=learning_queries.status(ledger, config),
        drawers=counts.drawers(ledger),
        unembedded=vectors.count_pending(ledger, config.embed_everything),
        sessions=counts.sessions(ledger),
        messages=counts.messages(ledger),
        wings=counts.drawers_by_wing(ledger),
        backend=index_maintenance.backend_for(ledger, config),
        model=next((space.model for space in vectors.spaces(ledger)), None),
        is_model_usable=not model_problems,
        size=sum(map(disk.size_of, files)),
        index_size=disk.size_of(index.live),
        quarantine_size=disk.size_of(index.quarantine),
        free_space=disk.free_and_floor(config)[0],
        warnings=[f"{c.check}: {c.detail}" for c in checks if c.state != OK],
        last_message=clock.to_iso(last_message) if last_message else None,
        paused_since=clock.to_iso(paused_since) if paused_since else None,
        unknown_records=counts.unknown_records(ledger),
        to_reread=refiling.count_due(ledger),
        recalls={moment: times for moment, (times, _) in recalled.items()},
        recall_tokens=sum(size for _, size in recalled.values()) // 4,
    )
