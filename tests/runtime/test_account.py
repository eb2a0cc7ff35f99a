from flowlang.runtime.account import account


def test_a_figure_agrees_with_its_number(bench):
    bench.run_steps('deduplicate { id = "once"; keyExpr = "envelope.payload"; maxKeys = 1 }').send("a", "b")
    assert next(account(bench.deployment)).endswith(", 1 key forgotten early")
    bench.send("c")
    assert next(account(bench.deployment)).endswith(", 2 keys forgotten early")
