hazelcast:
  properties:
    hazelcast.phone.home.enabled: false
  network:
    join:
      auto-detection: {enabled: false}
      multicast: {enabled: true}
    rest-api:
      enabled: true
      endpoint-groups:
        DATA: {enabled: true}
        HEALTH_CHECK: {enabled: true}
