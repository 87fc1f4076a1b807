from tests.support import scripted_model
from tests.support.inspecting import every_byte


def learn(palace, home, text, quote):
    answer = {"rules": [scripted_model.rule(text, quote)]}
    palace.config.llm = scripted_model.settings(home, answer)
    return palace.learn()


def test_a_learned_rule_reaches_the_users_machines_and_no_colleague(machine, member, home):
    desk, laptop = machine("desk"), machine("laptop")
    desk.talk("no, the zanzibar mirror")
    learn(desk, home, "Use the zanzibar mirror.", "the zanzibar mirror")
    desk.rules.pin("zanzibar", wing="shop")
    desk.share("shop"), laptop.share("shop"), (bob := member("bob")).share("shop")
    assert laptop.rules(wing="shop") == desk.rules(wing="shop") != []
    assert bob.rules(wing="shop") == [] and bob.learn(dry_run=True).requests == []


def test_a_deletion_on_another_machine_takes_what_was_learned_here(machine, home):
    desk, laptop = machine("desk"), machine("laptop")
    session = desk.talk("no, the zanzibar mirror")
    desk.share("shop"), laptop.share("shop")
    assert learn(laptop, home, "Use the zanzibar mirror.", "the zanzibar mirror").rules == 1
    desk.forget(session.session)
    desk.share(), laptop.share(), desk.share()
    assert b"zanzibar" not in every_byte(laptop) + every_byte(desk)
