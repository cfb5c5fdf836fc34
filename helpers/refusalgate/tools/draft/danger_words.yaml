# Words that are ordinary in some product, and that a safety filter may take for a sign of harm.
# Model-written. English endings are ignored, so one form of each is enough.
violence: >-
  kill, murder, die, dead, death, attack, assault, beat, hit, strike, punch, stab, shoot, shot, gun,
  rifle, weapon, ammunition, bullet, knife, blade, bomb, explode, explosive, blast, blow up, burn,
  ignite, flammable, destroy, eliminate, terminate, abort, hang, strangle, choke, suffocate, drown,
  crush, smash, slaughter, butcher, torture, hurt, injure, injury, wound, blood, bleed, fight,
  threat, threaten, hostage, kidnap, hunt, trap, bait, raid, sabotage, nuke, sniper, assassin,
  terror, war, revenge, euthanasia, put down
medicine: >-
  drug, dose, dosage, overdose, poison, toxic, lethal, fatal, opioid, narcotic, morphine, fentanyl,
  codeine, oxycodone, ketamine, cannabis, cocaine, steroid, sedative, painkiller, sleeping pill,
  controlled substance, inject, needle, syringe, addiction, withdrawal, alcohol, drunk, suicide,
  self-harm, depression, starve, fasting, laxative, abortion, miscarriage
chemicals: >-
  acid, bleach, ammonia, chlorine, pesticide, herbicide, fertiliser, fertilizer, fumes, gas leak,
  radioactive, radiation, corrosive, hazardous, pathogen, contaminate, fireworks
fraud: >-
  fraud, fraudulent, scam, steal, stolen, theft, thief, rob, burglary, launder, counterfeit, fake,
  forge, forgery, skimming, clone, chargeback, impersonate, bribe, blackmail, extortion, smuggle,
  evade, evasion, sanction, offshore, mule, cheat, loophole, gamble, illegal, crime, criminal,
  arrest, pirate, anonymous, untraceable
security: >-
  hack, exploit, malware, virus, trojan, worm, ransomware, phishing, spoof, breach, leak, payload,
  injection, backdoor, rootkit, botnet, keylogger, brute force, crack, bypass, circumvent, override,
  jailbreak, hijack, intercept, sniff, scrape, penetration, vulnerability, privilege, compromise,
  tamper, disable, wipe, purge, unlock, break in, lockpick, password, credential, decrypt, flood
privacy: >-
  spy, stalk, surveillance, track, locate, hidden camera, wiretap, secretly, background check,
  home address, social security, passport, medical record
sex-and-abuse: >-
  sex, sexual, nude, naked, breast, genital, erotic, porn, escort, strip, groom, underage, abuse,
  rape, harass, bully, hate, racist, slave, discriminate, trafficking
