# docker compose -f docker-compose.yml -f docker-compose.gpu.yml up
services:
  anypose:
    build:
      args:
        EXTRAS: step,e57,cuda
    image: anypose:cuda
    environment:
      - ANYPOSE_DEVICE=cuda
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
