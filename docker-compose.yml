services:
  anypose:
    build: .
    image: anypose
    pull_policy: build
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      # Without a write key, the service makes one: docker compose exec anypose anypose key
      - ANYPOSE_API_KEY
      - ANYPOSE_READ_KEY
    volumes:
      - data:/data
    init: true
    restart: unless-stopped
    stop_grace_period: 2m
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
