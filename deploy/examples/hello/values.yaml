greeting: Hello
replicas: 1
# The local cluster has this image. Any BusyBox image will do.
image: localhost/busybox:dev
