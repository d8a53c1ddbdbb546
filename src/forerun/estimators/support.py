from dataclasses import dataclass
import numpy as np


@dataclass
class Reach:
    doubt: float = 1.0
    outside: None = None


class Support:
    probes = {}

    @classmethod
    def of(cls, b):
        return cls()

    def reach(self, daily, share):
        return Reach()

    def judge(self, name, found, reach):
        return found
