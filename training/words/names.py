"""The names that `classify` chooses among when it is given no labels."""

_GROUPS = (
    # Furniture and fittings
    "chair, armchair, office chair, stool, bench, sofa, bed, bunk bed, cot, table, coffee table, "
    "desk, bedside table, chest of drawers, wardrobe, cabinet, bookshelf, shelf, tv stand, "
    "coat rack, fireplace, door, window, curtain, staircase, ladder, fence, railing, bathtub, "
    "toilet, sink, faucet, shower head, radiator, lamp, chandelier, ceiling fan, mirror, "
    "picture frame, clock, pillow, door handle",
    # Kitchen and household
    "cup, mug, wine glass, bottle, jar, can, jug, teapot, kettle, bowl, plate, tray, frying pan, "
    "cooking pot, spoon, fork, knife, vase, flower pot, basket, bucket, barrel, box, crate, "
    "trash can, candle, broom, brush, comb, umbrella, key, padlock, book, pen, scissors, "
    "clothes hanger, funnel, lid",
    # Appliances and electronics
    "refrigerator, oven, microwave, toaster, washing machine, range hood, vacuum cleaner, "
    "hair dryer, monitor, laptop, keyboard, computer mouse, computer case, printer, "
    "mobile phone, telephone, camera, radio, loudspeaker, headphones, microphone, "
    "game controller, remote control, light bulb, flashlight, battery, power plug",
    # Clothes, play and music
    "shoe, boot, hat, helmet, glasses, shirt, glove, handbag, backpack, suitcase, wristwatch, "
    "ring, crown, mask, teddy bear, chess piece, dice, toy brick, ball, skateboard, "
    "tennis racket, dumbbell, trophy, guitar, violin, piano, drum, trumpet, bell",
    # Vehicles
    "car, truck, bus, van, tractor, excavator, forklift, tank, train, bicycle, motorcycle, "
    "scooter, wheelchair, cart, boat, ship, sailboat, submarine, airplane, helicopter, drone, "
    "hot air balloon, airship, rocket, spaceship, satellite",
    # Buildings and streets
    "house, skyscraper, church, castle, tower, city, bridge, column, arch, wall, tent, windmill, "
    "fountain, statue, street light, traffic light, road sign, traffic cone, fire hydrant, "
    "mailbox, pallet, rock, terrain",
    # Living things and food
    "person, human head, bust, hand, foot, skull, skeleton, bone, tooth, robot, monster, dog, "
    "cat, horse, cow, pig, sheep, deer, bear, lion, elephant, giraffe, camel, monkey, rabbit, "
    "mouse, bird, duck, chicken, fish, shark, dolphin, whale, octopus, crab, turtle, frog, "
    "snake, lizard, dinosaur, dragon, ant, spider, bee, butterfly, seashell, tree, potted plant, "
    "flower, cactus, leaf, mushroom, apple, banana, pear, pumpkin, egg, bread, cake, doughnut",
    # Tools and arms
    "hammer, screwdriver, wrench, pliers, saw, axe, shovel, power drill, drill bit, clamp, vice, "
    "hex key, sword, shield, pistol, rifle, cannon",
    # Machine parts
    "screw, bolt, hex nut, washer, rivet, nail, threaded rod, retaining ring, o-ring, gasket, "
    "spring, gear, worm gear, gear rack, sprocket, pulley, chain, ball bearing, bushing, spacer, "
    "shaft, shaft coupling, crankshaft, piston, connecting rod, flange, pipe, pipe elbow, "
    "pipe tee, valve, nozzle, pump, electric motor, engine, propeller, impeller, cooling fan, "
    "heat sink, wheel, tyre, brake disc, caster, knob, lever, hook, hinge, clip, angle bracket, "
    "mounting plate, housing, frame, grille, spool, i-beam, angle iron, square tube, flat bar, "
    "aluminium extrusion, linear rail, robot arm, circuit board, microchip, pin header, "
    "electrical connector, switch",
    # Plain solids
    "cube, sphere, cylinder, cone, pyramid, torus, disc, star",
)
NAMES = tuple(name for group in _GROUPS for name in group.split(", "))
