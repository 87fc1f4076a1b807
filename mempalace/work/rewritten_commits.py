"""Follows a session's commits through amends, cherry-picks and rebases, so each is listed once."""

from mempalace.work.project_paths import ProjectPaths
from mempalace.work.work_queries import StoredCommit


def final_forms(
    commits: list[StoredCommit], paths: ProjectPaths
) -> dict[StoredCommit, StoredCommit]:
    """Map each of a session's commits, given the oldest first, to the last one made from it."""
    by_repository: dict[str, list[list[StoredCommit]]] = {}
    for commit in commits:
        chains = by_repository.setdefault(paths.repository_at(commit.folder), [])
        chain = _chain_continued_by(commit, chains) if commit.rewrite else None
        if chain:
            chains.remove(chain)
        chains.append([*(chain or ()), commit])  # the one that grew last stands last
    every_chain = (chain for chains in by_repository.values() for chain in chains)
    return {commit: _final_form(chain) for chain in every_chain for commit in chain}


def listed_once(commits: list[StoredCommit], paths: ProjectPaths) -> list[StoredCommit]:
    """Leave out of a session's commits those that it made again, and keep their last forms."""
    return sorted(
        set(final_forms(commits, paths).values()),
        key=lambda each: (each.time, each.call, each.number),
    )


def _chain_continued_by(
    commit: StoredCommit, chains: list[list[StoredCommit]]
) -> list[StoredCommit] | None:
    """Find the commits of its repository from which one was made, or None if they are not known.

    A copy keeps its subject. An amend may change that, and then follows on from its branch's last
    commit.
    """
    for chain in reversed(chains):
        if commit.subject and _final_form(chain).subject == commit.subject:
            return chain
    if commit.rewrite != "amend" or commit.branch == "detached HEAD":
        return None  # a rebase may stop at any commit
    for chain in reversed(chains):
        last = chain[-1]
        if last.sha and commit.sha:  # git printed each with its branch
            is_amended = last.branch == commit.branch
        else:
            is_amended = last.folder == commit.folder
        if is_amended:
            return chain
    return None


def _final_form(chain: list[StoredCommit]) -> StoredCommit:
    """Return the last of a chain of commits, with a subject and a branch where it shows none."""
    subject = next((each.subject for each in reversed(chain) if each.subject), "")
    branches = (each.branch for each in reversed(chain) if each.branch != "detached HEAD")
    return chain[-1]._replace(subject=subject, branch=next(branches, chain[-1].branch))
