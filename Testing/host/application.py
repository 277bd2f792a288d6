"""Start the scene, the module logics and the application's stand-ins, and load the two modules."""

import importlib
import re
import sys
import tempfile
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from types import ModuleType, SimpleNamespace

import pydicom
import slicer
import vtk
from PySide6 import QtCore, QtGui, QtWidgets

from host import scripted, window
from host.pythonqt import Class, Wrapper, unwrap, wrap
from host.widgets import UiLoader

MODULES = ("EpicardialLevelSet", "CardiacAtlasEM")
LOGICS = {
    "Volumes": "vtkSlicerVolumesLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "Sequences": "vtkSlicerSequencesLogic",
    "Tables": "vtkSlicerTablesLogic",
    "Plots": "vtkSlicerPlotsLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Transforms": "vtkSlicerTransformLogic",
    "Models": "vtkSlicerModelsLogic",
    "Units": "vtkSlicerUnitsLogic",
    "Cameras": "vtkSlicerCamerasModuleLogic",
    "SubjectHierarchy": "vtkSlicerSubjectHierarchyModuleLogic",
    "Terminologies": "vtkSlicerTerminologiesModuleLogic",
    "Colors": "vtkSlicerColorLogic",
}


@dataclass
class Desk:
    """What a user would see and answer."""

    answers: list = field(default_factory=list)
    errors: list = field(default_factory=list)
    opened: list = field(default_factory=list)
    samples: list = field(default_factory=list)
    modules: dict = field(default_factory=dict)
    editor: SimpleNamespace = field(default_factory=SimpleNamespace)
    toolbar: str | None = None
    """The ID of the browser in the sequence toolbar, which starts hidden."""
    window: object = None
    alive: list = field(default_factory=list)

    def answer(self, *_, **options):
        return False if unwrap(slicer.app).closes_dialogs else self.answers.pop(0)


class ModuleFactoryManager(QtCore.QObject):
    modulesAboutToBeUnloaded = QtCore.Signal("QStringList")


class Application(QtCore.QObject):
    startupCompleted = QtCore.Signal()

    def __init__(self, logic, window):
        super().__init__()
        self.applicationLogic = lambda: logic
        self.layoutManager = lambda: window and window.layout_manager
        self.factory_manager = ModuleFactoryManager()
        self.render_pauses = 0
        self.closes_dialogs = False

    def processEvents(self):
        QtWidgets.QApplication.processEvents()

    def moduleManager(self):
        return SimpleNamespace(factoryManager=lambda: wrap(self.factory_manager))

    def pauseRender(self):
        self.render_pauses += 1

    def resumeRender(self):
        self.render_pauses -= 1
        assert self.render_pauses >= 0

    def testingEnabled(self):
        return True

    def announce_quitting(self):
        """Slicer does not close the scene first. The dialogs of `slicer.util` then vanish unanswered."""
        self.closes_dialogs = True
        self.factory_manager.modulesAboutToBeUnloaded.emit(list(MODULES))
        self.closes_dialogs = False


def add_module(name, **members):
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(members)
    if name.startswith("slicer."):
        setattr(slicer, name.removeprefix("slicer."), module)
    return module


@cache
def start():
    """Give the desk. The two modules are imported from wherever `sys.path` has them.

    As in Slicer, the argument --no-main-window leaves out the window, its layouts and its slice views.
    """
    QtCore.qInstallMessageHandler(lambda *_: None)  # the offscreen platform remarks on every resize
    desk = Desk()
    # Not through QT_QPA_PLATFORM, which a desktop Slicer started from a test would inherit, and has no plugin for.
    desk.alive.append(QtWidgets.QApplication(["host", "-platform", "offscreen"]))
    logic = _start_scene(desk)
    desk.window = None if "--no-main-window" in sys.argv else window.MainWindow(logic)
    application = Application(logic, desk.window)
    slicer.app = Wrapper(application)
    _stand_in_for_qt(desk)
    _stand_in_for_slicer(desk)
    for name in MODULES:
        desk.modules[name] = getattr(importlib.import_module(name), name)(SimpleNamespace(dependencies=[]))
        desk.modules[name].setup()
    application.startupCompleted.emit()
    return desk


def _start_scene(desk):
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    folder = tempfile.TemporaryDirectory()
    crosshair = slicer.vtkMRMLCrosshairNode()
    crosshair.SetCrosshairName("default")
    scene.AddNode(crosshair)
    cache_manager, io_manager = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
    io_manager.SetCacheManager(cache_manager)
    scene.SetCacheManager(cache_manager)
    scene.SetDataIOManager(io_manager)
    application = slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(scene)
    application.SetTemporaryPath(folder.name)
    application.SetSliceLogics(vtk.vtkCollection())
    application.SetViewLogics(vtk.vtkCollection())
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)
    slicer.modules = SimpleNamespace()
    for name, kind in LOGICS.items():
        logic = getattr(slicer, kind)()
        logic.SetMRMLApplicationLogic(application)
        if name == "Terminologies":
            logic.SetModuleShareDirectory(folder.name)
        vtk.vtkObject.GlobalWarningDisplayOff()  # the wheel has no terminology or colour files
        logic.SetMRMLScene(scene)
        vtk.vtkObject.GlobalWarningDisplayOn()
        application.SetModuleLogic(name, logic)
        setattr(slicer.modules, name.lower(), SimpleNamespace(logic=lambda logic=logic: logic))
    slicer.modules.sequences.showSequenceBrowser = lambda browser: setattr(desk, "toolbar", browser.GetID())
    window.fill_data_tree(scene)
    desk.alive.append(folder)
    return application


def _stand_in_for_qt(desk):
    class InputDialog(QtWidgets.QInputDialog):
        def exec_(self):
            self.setTextValue(self.comboBoxItems()[desk.answer()])
            return 1

    class MessageBox(QtWidgets.QMessageBox):
        def exec_(self):
            assert self.standardButtons() == MessageBox.Save | MessageBox.Discard
            return MessageBox.Save if desk.answers.pop(0) else MessageBox.Discard

    classes = {"QTimer": QtCore.QTimer, "QFile": QtCore.QFile, "QUrl": QtCore.QUrl, "Qt": QtCore.Qt}
    classes |= {"QPixmap": QtGui.QPixmap, "QUiLoader": UiLoader, "QInputDialog": InputDialog}
    classes |= {name: getattr(QtCore, name) for name in ("QByteArray", "QSize")}
    classes |= {name: getattr(QtGui, name) for name in ("QBrush", "QColor", "QCursor", "QIcon", "QKeySequence")}
    widgets = ("QGridLayout", "QLabel", "QMenu", "QTableWidgetItem", "QToolButton", "QVBoxLayout", "QWidget")
    classes |= {name: getattr(QtWidgets, name) for name in widgets} | {"QSizePolicy": QtWidgets.QSizePolicy.Policy}
    classes["QMessageBox"] = MessageBox
    classes["QFileDialog"] = SimpleNamespace(
        **dict.fromkeys(("getExistingDirectory", "getOpenFileName", "getSaveFileName"), desk.answer)
    )
    classes["QDesktopServices"] = SimpleNamespace(openUrl=lambda url: desk.opened.append(url.toLocalFile()))
    add_module("qt", **{name: Class(target) for name, target in classes.items()})


def _stand_in_for_slicer(desk):
    def pip_ensure(requirements, requester):
        modules = [re.split("[<>=]", name)[0].lower().replace("pynrrd", "nrrd") for name in requirements]
        if not all(map(find_spec, modules)):
            raise RuntimeError("User declined package installation")

    @cache
    def widget_of(name):
        if name == "SegmentEditor":
            editor = SimpleNamespace(
                setSegmentationNode=lambda node: setattr(desk.editor, "segmentation", node),
                setSourceVolumeNode=lambda node: setattr(desk.editor, "source", node),
            )
            return SimpleNamespace(editor=editor, selectParameterNode=lambda: None)
        parent = QtWidgets.QWidget()
        QtWidgets.QVBoxLayout(parent)
        widget = getattr(sys.modules[name], f"{name}Widget")(wrap(parent))
        widget.setup()
        parent.show()
        return widget

    def register_sample(*, category, sampleName, uris, fileNames, thumbnailFileName, customDownloader):
        desk.samples.append(SimpleNamespace(name=sampleName, thumbnail=thumbnailFileName, load=customDownloader))

    add_module("slicer.ScriptedLoadableModule", **{n: v for n, v in vars(scripted).items() if n.startswith("Scripted")})
    add_module("slicer.i18n", tr=lambda text: text, translate=lambda context, text: text)
    add_module("slicer.packaging", pip_ensure=pip_ensure)
    add_module("DICOMLib", DICOMLoadable=scripted.DICOMLoadable, DICOMPlugin=scripted.DICOMPlugin)
    add_module("SampleData", SampleDataLogic=SimpleNamespace(registerCustomSampleDataSource=register_sample))
    slicer.dicomDatabase = SimpleNamespace(
        fileValue=lambda file, tag: pydicom.dcmread(file, stop_before_pixels=True)[tag.replace(",", "")].value
    )
    slicer.util.getModuleWidget = widget_of
    slicer.util.selectModule = desk.opened.append
    slicer.util.mainWindow = lambda: wrap(desk.window)
    slicer.qSlicerSingletonViewFactory = window.SingletonViewFactory
    slicer.util.errorDisplay = lambda text, **options: desk.errors.append(text)
    slicer.util.confirmOkCancelDisplay = slicer.util.confirmYesNoDisplay = slicer.util.infoDisplay = desk.answer
