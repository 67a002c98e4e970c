apiVersion: v2
name: hello
description: A web server that answers with a greeting, and a test that asks it
version: 1.0.0
