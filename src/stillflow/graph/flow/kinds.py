"""The control-flow op types, each with its form for ref tensors."""

SWITCH = ("Switch", "RefSwitch")
MERGE = ("Merge", "RefMerge")
ENTER = ("Enter", "RefEnter")
EXIT = ("Exit", "RefExit")
NEXT_ITERATION = ("NextIteration", "RefNextIteration")
STACK_POP = ("StackPop", "StackPopV2")
