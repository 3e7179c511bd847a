# Builds the wheel, the image and the chart of a tag, and keeps them as the run's artifacts. It publishes nothing.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  build:
    runs-on: ubuntu-24.04
    env:
      TAG: ${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: azure/setup-helm@v4
      - name: Check the code and the generated files
        run: make lint test ARGS="tests/test_docs.py tests/unit tests/deploy/test_chart.py"
      - name: Build the wheel and the chart
        run: make dist
      - name: Build the image
        run: |
          image="schedrift:${TAG#v}"
          docker build -t "$image" .
          test "$(docker run --rm --read-only "$image" --version)" = "schedrift ${TAG#v}"
          docker save "$image" | gzip > "dist/schedrift-image-${TAG#v}.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: schedrift-${{ github.ref_name }}
          path: dist
