"""The image and the chart on a real kubelet, by the commands of docs/install.md."""
