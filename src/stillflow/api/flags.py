"""`tf.flags` and `tf.app`: absl's, with the leniency that TensorFlow 1 programs count on."""

import inspect
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from absl import app, flags

from stillflow.api.flag_table import FlagTable, WriteThrough
from stillflow.base.arguments import renamed


class _LenientFlags(flags.FlagValues):
    """absl's own flags, but parsed on first use, with unknown ones left alone."""

    def __init__(self) -> None:
        object.__setattr__(self, "__dict__", vars(flags.FLAGS))

    def _parse_flags(self, args: list[str] | None = None) -> list[str]:
        """Programs for 1.4 and earlier call this themselves."""
        return self(sys.argv if args is None else ["", *args], known_only=True)[1:]

    def _early_attributes(self) -> dict[str, Any]:
        """`FLAGS.__dict__` as until 1.4, where "__flags" has the plain values of the program's own flags."""
        if not self.is_parsed():
            self._parse_flags()
        own = {
            name: self[name].value
            for name in self
            if not str(self.find_module_defining_flag(name)).startswith("absl.")
        }
        attributes = vars(flags.FLAGS)
        return WriteThrough(
            {**attributes, "__flags": WriteThrough(own, self.__setattr__)}, attributes.__setitem__
        )

    def __getattribute__(self, name: str) -> Any:
        # absl keeps its Flag objects under the same key.
        if name == "__dict__" and not sys._getframe(1).f_globals.get("__name__", "").startswith("absl."):
            return self._early_attributes()
        if name != "__flags":
            return super().__getattribute__(name)
        if not self.is_parsed():
            self._parse_flags()
        return FlagTable(self._flags())

    def __getattr__(self, name: str) -> Any:
        if name in self and not self.is_parsed():
            self._parse_flags()
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> Any:
        # Those programs also keep settings of their own here.
        if name not in self:
            flags.DEFINE(flags.ArgumentParser(), name, None, "Set by the program.", module_name=__name__)
        return super().__setattr__(name, value)


FLAGS = _LenientFlags()


def _parse_late(flag: flags.Flag) -> None:
    """Gives a flag that is defined after the first parse its value from the command line."""
    alone = flags.FlagValues()
    alone[flag.name] = flag
    alone(sys.argv, known_only=True)


def _lenient(define: Callable[..., Any]) -> Callable[..., Any]:
    def definer(
        name: Any = None,
        default: Any = None,
        help: Any = None,
        *more: Any,
        flag_name: str | None = None,
        default_value: Any = None,
        docstring: str | None = None,
        **options: Any,
    ) -> Any:
        name = renamed("name", name, "flag_name", flag_name)
        default = renamed("default", default, "default_value", default_value)
        help = renamed("help", help, "docstring", docstring)
        # absl's own flags, such as log_dir, came after many programs that use those names.
        if name in FLAGS and str(FLAGS.find_module_defining_flag(name)).startswith("absl."):
            options["allow_override"] = True
        try:
            holder = define(name, default, help, *more, **options)
        except flags.IllegalFlagValueError:
            # Before 1.5 nothing checked a default, and an integer's is often 1e6 or infinity.
            holder = define(name, None, help, *more, **options)
            flag = options.get("flag_values", FLAGS)[name]
            flag.default = flag.value = default
        if FLAGS.is_parsed() and name in FLAGS and "flag_values" not in options:
            _parse_late(FLAGS[name])
        return holder

    vars(definer).update(__signature__=inspect.signature(define))
    return definer


DEFINE_string = _lenient(flags.DEFINE_string)
DEFINE_boolean = _lenient(flags.DEFINE_boolean)
DEFINE_float = _lenient(flags.DEFINE_float)
DEFINE_integer = _lenient(flags.DEFINE_integer)

# Flags belong, in --help, to the module that called this one.
flags.disclaim_key_flags()


def _parse_known(argv: list[str]) -> list[str]:
    try:
        return FLAGS(argv, known_only=True)
    except flags.Error as error:
        sys.exit(f"{error}\nPass --help to see the flags.")


def run(main: Callable[[list[str]], Any] | None = None, argv: list[str] | None = None) -> NoReturn:
    """Parses the flags, calls `main` with the other arguments, and exits with its result."""
    app.run(main or sys.modules["__main__"].main, argv, flags_parser=_parse_known)
