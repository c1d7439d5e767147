"""Greenlets that begin, end and take turns at random, inside the calls of a C library. Prints its counts."""

import ctypes
import json
import random
import sys
from collections import Counter

import greenlet

LIBRARY = ctypes.PyDLL(sys.argv[1])
CALLBACK = ctypes.CFUNCTYPE(None)
choose = random.Random(1)
waiting = []
counts = Counter()


def take_turns():
    if "pauses" in sys.argv and choose.random() < 0.2:
        choose.choice([LIBRARY.pauses, LIBRARY.resumes])()
    waiting.append(greenlet.getcurrent())
    if counts.total() < 300 and choose.random() < 0.3:
        greenlet.greenlet(task, FIRST).switch(choose.choice("abc"))
    else:
        waiting.pop(choose.randrange(len(waiting))).switch()


def task(name):
    for _ in range(3):
        counts[name] += 1
        getattr(LIBRARY, f"task_{name}")(choose.randrange(4), CALLBACK(take_turns))


def drive():
    while len(waiting) > 0 or counts.total() < 300:
        take_turns()
        if FIRST in waiting:
            waiting.remove(FIRST)


FIRST = greenlet.getcurrent()
LIBRARY.drive(CALLBACK(drive))
print(json.dumps(counts))
