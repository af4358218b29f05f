apiVersion: v2
name: mercurio-operator
description: Runs Mercurio MQTT brokers from MercurioBroker resources
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [mqtt, broker, iot, operator]
