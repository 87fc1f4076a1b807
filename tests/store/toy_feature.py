"""A whole feature in one file: it lists the words that the user wrote in capitals."""

from mempalace.store.connection import IN_LIST, id_list
from mempalace.store.features import Feature, MadeFrom, Table
from mempalace.store.texts import message_text

SCRIPT = "CREATE TABLE shouts (message INTEGER NOT NULL, word TEXT NOT NULL)"


class Shouts(Feature):
    tables = (Table("shouts", MadeFrom.MESSAGE, "message"),)

    def derive(self, ledger, messages):
        query = f"SELECT id FROM messages WHERE id {IN_LIST} AND role = 'user'"
        for (message,) in ledger.execute(query, (id_list(messages),)).fetchall():
            for word in message_text(ledger, message).split():
                if word.isupper():
                    ledger.execute("INSERT INTO shouts VALUES (?, ?)", (message, word))


FEATURE = Shouts()
