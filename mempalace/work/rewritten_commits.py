"""Follows a session's commits through amends, cherry-picks and rebases, so each is listed once."""

from mempalace.work.work_queries import StoredCommit


def final_forms(commits: list[StoredCommit]) -> dict[StoredCommit, StoredCommit]:
    """Map each of a session's commits, given the oldest first, to the last one made from it."""
    chains: list[list[StoredCommit]] = []  # the one that grew last stands last
    for commit in commits:
        chain = _chain_continued_by(commit, chains) if commit.rewrite else None
        if chain:
            chains.remove(chain)
        chains.append([*(chain or ()), commit])
    return {commit: _final_form(chain) for chain in chains for commit in chain}


def listed_once(commits: list[StoredCommit]) -> list[StoredCommit]:
    """Leave out of a session's commits those that it made again, and keep their last forms."""
    return list(dict.fromkeys(final_forms(commits).values()))


def _chain_continued_by(
    commit: StoredCommit, chains: list[list[StoredCommit]]
) -> list[StoredCommit] | None:
    """Find the earlier commits from which one was made, or None if the session did not make them.

    A copy keeps its subject. An amend may change that, and then follows on from the last commit.
    """
    for chain in reversed(chains):
        if commit.subject and _final_form(chain).subject == commit.subject:
            return chain
    last = next((chain for chain in reversed(chains) if chain[-1].folder == commit.folder), None)
    if not last or commit.rewrite != "amend" or commit.branch == "detached HEAD":
        return None  # a rebase may stop at any commit
    is_branch_known = bool(last[-1].sha and commit.sha)
    return last if last[-1].branch == commit.branch or not is_branch_known else None


def _final_form(chain: list[StoredCommit]) -> StoredCommit:
    """Return the last of a chain of commits, with a subject and a branch where it shows none."""
    subject = next((each.subject for each in reversed(chain) if each.subject), "")
    branches = (each.branch for each in reversed(chain) if each.branch != "detached HEAD")
    return chain[-1]._replace(subject=subject, branch=next(branches, chain[-1].branch))
