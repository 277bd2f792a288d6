name: Tests

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          # The first is Slicer's own, for the test host. The last becomes `python`.
          python-version: |
            3.12
            3.14
      - name: Install desktop Slicer
        run: |
          sudo apt-get update
          # Slicer's own libraries; a display with its mouse and keys; and what the other tests need
          sudo apt-get install -y libglu1-mesa libpulse-mainloop-glib0 libnss3 libasound2t64 qt5dxcb-plugin libsm6 \
            xvfb openbox xdotool libgl1-mesa-dri fonts-dejavu-core \
            libegl1 libgl1 libdbus-1-3 libfontconfig1 libxkbcommon0 dicom3tools dcmtk
          mkdir "$RUNNER_TEMP/slicer"
          curl -fsSL "https://download.slicer.org/download?os=linux&version=5.12.3" | tar xz -C "$RUNNER_TEMP/slicer" --strip-components=1
          "$RUNNER_TEMP/slicer/bin/PythonSlicer" -m pip install onnxruntime nibabel pynrrd matplotlib Jinja2
          echo "CARDIAC_SLICER=$RUNNER_TEMP/slicer/Slicer" >> "$GITHUB_ENV"
      - name: Check that the runner has both browsers and their drivers
        run: google-chrome --version && chromedriver --version && firefox --version && geckodriver --version
      - name: Test, in the test host and in desktop Slicer
        run: python run.py test
