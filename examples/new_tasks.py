"""Learn an office once, then plan for formulas and train on a second task."""

import larl

model = larl.learn_world_model("office-coffee", steps=2_000)
print(model)

policy = larl.plan_policy(model, "!plant U (mail & (!plant U office))")
print(policy)
print("With no new steps:", larl.evaluate(policy, "office-mail"))

run = larl.train("office-coffee-mail", advice="right", world_model=model, steps=200)
print("After 200 new steps:", larl.evaluate(run.policy, "office-coffee-mail"))
