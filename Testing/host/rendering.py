"""Render slice and 3D views off screen, with Slicer's own displayable managers. Needs OSMesa, EGL or a display."""

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy


def _render(factory, managers, node, size, prepare):
    window, renderer, interactor = vtk.vtkRenderWindow(), vtk.vtkRenderer(), vtk.vtkGenericRenderWindowInteractor()
    window.SetOffScreenRendering(True)
    window.SetMultiSamples(0)
    window.SetSize(size, size)
    window.AddRenderer(renderer)
    interactor.SetRenderWindow(window)
    factory.SetMRMLApplicationLogic(slicer.app.applicationLogic())
    for name in managers:
        if not factory.IsDisplayableManagerRegistered(name):
            factory.RegisterDisplayableManager(name)
    prepare(renderer)
    group = factory.InstantiateDisplayableManagers(renderer)
    group.SetMRMLDisplayableNode(node)
    window.Render()
    grab = vtk.vtkWindowToImageFilter()
    grab.SetInput(window)
    grab.ReadFrontBufferOff()
    grab.Update()
    group.SetMRMLDisplayableNode(None)
    return np.array(vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars()).reshape(size, size, 3)[::-1])


def slice_view(name):
    node = slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceNode")

    def show_image(renderer):
        mapper, actor = vtk.vtkImageMapper(), vtk.vtkActor2D()
        mapper.SetColorWindow(255)
        mapper.SetColorLevel(127.5)
        mapper.SetInputConnection(slicer.app.applicationLogic().GetSliceLogic(node).GetImageDataConnection())
        actor.SetMapper(mapper)
        actor.GetProperty().SetDisplayLocationToBackground()
        renderer.AddViewProp(actor)

    factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
    managers = ["vtkMRMLSegmentationsDisplayableManager2D", "vtkMRMLModelSliceDisplayableManager"]
    return _render(factory, [*managers, "vtkMRMLMarkupsDisplayableManager"], node, node.GetDimensions()[0], show_image)


def three_d_view(size):
    node = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLViewNode")
    factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance()
    managers = ["vtkMRMLCameraDisplayableManager", "vtkMRMLModelDisplayableManager"]
    return _render(factory, managers, node, size, lambda renderer: renderer.SetBackground(0.75, 0.76, 0.9))
