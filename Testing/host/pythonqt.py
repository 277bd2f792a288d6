"""PySide6 objects, behaving as PythonQt's do. Whatever PythonQt would reject, or get silently wrong, raises."""

import inspect
import traceback
from functools import partial

import numpy as np
from PySide6 import QtCore

slot_errors = []
"""Exceptions in slots. PythonQt only prints them, so a test must look here."""


def wrap(value):
    if isinstance(value, list | tuple):
        return tuple(map(wrap, value))
    is_qt = any(base.__module__.startswith("PySide6") for base in type(value).__mro__)
    return Wrapper(value) if is_qt and not hasattr(value, "_value_") else value


def unwrap(value):
    if isinstance(value, np.generic) and not isinstance(value, float):
        raise TypeError(f"PythonQt does not convert {type(value).__name__}")
    return object.__getattribute__(value, "_target") if isinstance(value, Wrapper) else value


def call(function, *arguments, **keywords):
    if keywords:
        raise TypeError("PythonQt takes no keyword arguments")
    return wrap(function(*map(unwrap, arguments)))


class Class:
    """A Qt class: its constructor, static methods and constants."""

    def __init__(self, target):
        self._class = target

    def __call__(self, *arguments, **keywords):
        return call(self._class, *arguments, **keywords)

    def __getattr__(self, name):
        value = getattr(self._class, name)
        return partial(call, value) if callable(value) else value


class Wrapper:
    def __init__(self, target):
        object.__setattr__(self, "_target", target)

    def _property(self, name):
        if name == "singleShot":  # PythonQt hides it, for the static method of that name
            return None
        meta = self._target.metaObject() if isinstance(self._target, QtCore.QObject) else None
        return meta.property(index) if meta and (index := meta.indexOfProperty(name)) >= 0 else None

    def __getattr__(self, name):
        target = self._target
        if isinstance(target, QtCore.QObject):
            if name == "name":
                return target.objectName()
            if name == "className":
                return lambda: target.metaObject().className()
        if self._property(name):  # a property shadows its getter
            return wrap(target.property(name))
        value = getattr(target, name)
        if isinstance(value, QtCore.SignalInstance) or name.startswith("_"):
            raise AttributeError(f"{name}: connect by signature, which is checked")
        return partial(call, value) if callable(value) else value

    def __setattr__(self, name, value):
        described = self._property(name)
        if not described:
            raise AttributeError(f"{name} is no property, and a C++ object takes no new attribute")
        kinds = {"QString": str, "int": int, "bool": bool, "double": float | int}.get(described.typeName(), object)
        if not isinstance(unwrap(value), kinds) or not described.write(self._target, unwrap(value)):
            raise TypeError(f"{value!r} does not suit the {described.typeName()} property {name}")

    def connect(self, signature, slot):
        meta = self._target.metaObject()
        index = meta.indexOfSignal(signature)
        if index < 0:
            raise ValueError(f"{meta.className()} has no signal {signature}")
        passed = meta.method(index).parameterCount()
        if not isinstance(slot, partial):  # surplus arguments are dropped, but not for a partial
            parameters = inspect.signature(slot).parameters.values()
            if not any(p.kind is p.VAR_POSITIONAL for p in parameters):
                passed = min(passed, len(parameters))

        def guarded(*arguments):
            try:
                slot(*wrap(arguments[:passed]))
            except Exception:  # noqa: BLE001
                slot_errors.append(traceback.format_exc())

        getattr(self._target, signature.partition("(")[0]).connect(guarded)
        return True
