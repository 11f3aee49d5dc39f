version: v2
lint:
  use: [STANDARD]
  # Calls share messages such as Answer, which is also a Kafka payload, and the names are released.
  except:
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
    - SERVICE_SUFFIX
