# Goes into the ConfigMap that is named after the release.
message: hello
# Fails the rendering with this text.
fail: ""
# Adds an object that the API server rejects.
reject: false
# Adds a Helm test: "pass" or "fail".
test: ""
# Above 0, adds a Gate with this round; see ../gate-crd.yaml.
gate: 0
# Further objects, whole.
objects: []
