"""Each release check as the question that it answers, in the order in which a reader would ask them."""

from collections.abc import Iterable

from softgate.components.benchmark.certificate import Check
from softgate.edge.capabilities import DETECTION, FORECAST, NAMING, TIME_LEFT, TRUST, WHAT_IF

CAPABILITIES = {
    FORECAST: "Forecasts the sensors from the commands, and says how sure it is.",
    TRUST: "Tells the controller in each cycle whether to trust the model.",
    DETECTION: "Raises the alarm at a lasting change, and is quiet otherwise.",
    NAMING: "Names the kind of wear and the part.",
    TIME_LEFT: "Says how long the robot has until that wear reaches its limit.",
    WHAT_IF: "Forecasts what a given wear would do.",
}
_QUESTIONS = {
    "seal": "Has it been scored on sealed logs?",
    "present_robot": "Has it been scored on the robot as it is now?",
    "healthy_reference": "Has it kept from learning wear as normal?",
    "false_alarms": "Are false alarms rare?",
    "alarm_sounds": "Can the alarm sound?",
    "recorded_wear_caught": "Does it catch recorded wear?",
    "wear_caught": "Does it catch wear in time?",
    "wear_delay": "Does it warn as early as a simpler detector?",
    "plain_chart": "Does it warn as early as a plain control chart?",
    "wear_naming": "Does it name the right part?",
    "time_left": "Is the time left right?",
    "counterfactual_direction": "Do what-ifs point the right way?",
    "counterfactual_size": "Are what-ifs the right size?",
    "augmentation_realism": "Does the synthetic data look real?",
    "trust": "Does it trust a healthy robot?",
    "latency": "Is it quick enough?",
    "forecast_error": "Does it forecast well?",
    "coverage": "Do its forecast bands hold?",
    "calibration": "Does it know how sure to be?",
    "joint_calibration": "Does it know how sure to be of all sensors at once?",
    "tails": "Are large misses rare?",
    "trajectories": "Does it move as the robot does?",
    "latent_states": "Does it take its own motion for real?",
    "distillation_one_step": "Is it as good as its teacher, one step ahead?",
    "distillation_ahead": "Is it as good as its teacher, further ahead?",
}


def question(check: Check) -> str:
    return _QUESTIONS.get(check.name) or check.name.replace("_", " ").capitalize()


def in_order(checks: Iterable[Check]) -> list[Check]:
    names = list(_QUESTIONS)
    return sorted(checks, key=lambda each: names.index(each.name) if each.name in names else len(names))
