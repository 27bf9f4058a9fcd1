"""From a TDMS channel's raw values to physical ones, through the chain of scales in its properties."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.readers.tdms_segments import RAW


class UnknownScale(ValueError):
    """Its argument is the scale's kind."""


def scaled(raw: Mapping[int, NDArray], properties: Mapping[str, Any]) -> NDArray:
    numbers = [
        int(found[1]) for key in properties if (found := re.fullmatch(r"NI_Scale\[(\d+)\]_Scale_Type", key))
    ]
    if not numbers or properties.get("NI_Scaling_Status") == "scaled":
        return next(iter(raw.values()))

    def output(number: int) -> NDArray[np.float64]:
        prefix = f"NI_Scale[{number}]_"
        if (kind := properties.get(f"{prefix}Scale_Type")) is None:
            return raw[number if number in raw else RAW if RAW in raw else min(raw)].astype(np.float64)
        own = {k.removeprefix(f"{prefix}{kind}_"): v for k, v in properties.items() if k.startswith(prefix)}
        if kind == "Add":
            return output(own["Left_Operand_Input_Source"]) + output(own["Right_Operand_Input_Source"])
        values = output(own.get("Input_Source", RAW))
        if kind == "Linear":
            return own["Slope"] * values + own["Y_Intercept"]
        if kind == "Polynomial":
            terms = [own[f"Coefficients[{power}]"] for power in range(own.get("Coefficients_Size", 4))]
            return np.polynomial.polynomial.polyval(values, terms or [0.0])
        raise UnknownScale(kind)

    return output(max(numbers))
